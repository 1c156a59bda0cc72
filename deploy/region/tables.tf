terraform {
  required_version = ">= 1.8"

  required_providers {
    aws = {
      source  = "registry.terraform.io/hashicorp/aws"
      version = "~> 6.0"
    }
  }
}

locals {
  layouts = {
    hive     = { format = "yyyy-MM-dd", separator = "-", folders = "dt=$${dt}/hour=$${hour}/" }
    firehose = { format = "yyyy/MM/dd", separator = "/", folders = "$${dt}/$${hour}/" }
  }
  locations = { for name, cell in var.cells : name => trimsuffix(cell.location, "/") }
}

resource "aws_glue_catalog_database" "dead_tasks" {
  name = lower(replace(var.name, "-", "_"))
}

# The table that `dlqx ddl` prints.
resource "aws_glue_catalog_table" "dead_tasks" {
  for_each = var.cells

  database_name = aws_glue_catalog_database.dead_tasks.name
  name          = "dead_tasks_${lower(replace(each.key, "-", "_"))}"
  table_type    = "EXTERNAL_TABLE"

  parameters = {
    "EXTERNAL"                    = "TRUE"
    "projection.enabled"          = "true"
    "projection.dt.type"          = "date"
    "projection.dt.format"        = local.layouts[each.value.layout].format
    "projection.dt.range"         = "${replace(each.value.first_day, "-", local.layouts[each.value.layout].separator)},NOW+1DAYS"
    "projection.dt.interval"      = "1"
    "projection.dt.interval.unit" = "DAYS"
    "projection.hour.type"        = "integer"
    "projection.hour.range"       = "0,23"
    "projection.hour.digits"      = "2"
    "storage.location.template"   = "${local.locations[each.key]}/${local.layouts[each.value.layout].folders}"
  }

  partition_keys {
    name = "dt"
    type = "string"
  }

  partition_keys {
    name = "hour"
    type = "string"
  }

  storage_descriptor {
    location      = local.locations[each.key]
    input_format  = "org.apache.hadoop.mapred.TextInputFormat"
    output_format = "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat"

    columns {
      name = "line"
      type = "string"
    }

    ser_de_info {
      serialization_library = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"
    }
  }
}
