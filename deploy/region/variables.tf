variable "name" {
  description = "Names the workgroup, the database, the result bucket and the policies."
  type        = string
  default     = "dlq-explorer"
}

variable "cells" {
  description = "This region's cells, by name. Each has its archive, its folders' layout, and the queues that it is replayed to."
  type = map(object({
    location      = string
    layout        = optional(string, "hive")
    first_day     = optional(string, "2024-01-01")
    replay_queues = optional(list(string), [])
  }))

  validation {
    condition     = alltrue([for cell in values(var.cells) : can(regex("^s3://[^/]+", cell.location))])
    error_message = "A cell's location must be s3://bucket/prefix."
  }

  validation {
    condition     = alltrue([for cell in values(var.cells) : contains(["hive", "firehose"], cell.layout)])
    error_message = "A cell's layout must be hive or firehose."
  }
}

variable "max_scan_gb" {
  description = "Athena cancels a query that scans more."
  type        = number
  default     = 500
}

variable "result_days" {
  description = "How long query results are kept. They hold whole records."
  type        = number
  default     = 1
}

variable "archive_key_arns" {
  description = "The KMS keys that encrypt the archives."
  type        = list(string)
  default     = []
}

variable "queue_key_arns" {
  description = "The KMS keys that encrypt the replay queues."
  type        = list(string)
  default     = []
}
