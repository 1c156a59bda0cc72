locals {
  archives = [for location in values(local.locations) : "arn:${local.partition}:s3:::${trimprefix(location, "s3://")}"]
  queues   = distinct(flatten([for cell in values(var.cells) : cell.replay_queues]))

  database  = aws_glue_catalog_database.dead_tasks.arn
  partition = split(":", local.database)[1]
  catalog   = replace(local.database, "/:database\\/.*/", ":catalog")
  tables    = "${replace(local.database, ":database/", ":table/")}/dead_tasks_*"

  # Athena reads the catalog and the archives, and writes its results, with the caller's rights.
  querying = [
    {
      Action   = ["athena:GetQueryExecution", "athena:GetQueryResults", "athena:StartQueryExecution", "athena:StopQueryExecution"]
      Resource = [aws_athena_workgroup.dead_tasks.arn]
    },
    {
      Action   = ["glue:GetDatabase", "glue:GetPartition", "glue:GetPartitions", "glue:GetTable"]
      Resource = [local.catalog, local.database, local.tables]
    },
    { Action = ["s3:GetBucketLocation", "s3:ListBucket", "s3:ListBucketMultipartUploads"], Resource = [aws_s3_bucket.results.arn] },
    {
      Action   = ["s3:AbortMultipartUpload", "s3:GetObject", "s3:ListMultipartUploadParts", "s3:PutObject"]
      Resource = ["${aws_s3_bucket.results.arn}/*"]
    },
    { Action = ["kms:Decrypt", "kms:GenerateDataKey"], Resource = [aws_kms_key.results.arn] },
  ]

  # A managed policy holds 6,144 characters, so what grows with the cells is shared out among as many as it takes.
  # The shares go by what is known before the first apply: the archives' paths, and the usual length of a key's ARN.
  characters_a_share = 4400
  paths              = [for location in values(local.locations) : trimprefix(location, "s3://")]
  buckets            = distinct([for path in local.paths : split("/", path)[0]])
  grants = concat(
    [for bucket in local.buckets : { kind = "bucket", arn = "arn:${local.partition}:s3:::${bucket}" }],
    [for archive in local.archives : { kind = "archive", arn = "${archive}/*" }],
    [for key in var.archive_key_arns : { kind = "key", arn = key }],
  )
  grant_lengths = concat([for path in concat(local.buckets, local.paths) : length(path) + 25], [for key in var.archive_key_arns : 100])
  share_of      = [for index, _ in local.grant_lengths : floor(sum(slice(local.grant_lengths, 0, index + 1)) / local.characters_a_share)]
  shares        = max(0, local.share_of...) + 1

  actions = { bucket = ["s3:GetBucketLocation", "s3:ListBucket"], archive = ["s3:GetObject"], key = ["kms:Decrypt"] }
  reading = [
    for share in range(local.shares) : [
      for kind, actions in local.actions : {
        Action   = actions
        Resource = [for index, grant in local.grants : grant.arn if grant.kind == kind && local.share_of[index] == share]
      }
    ]
  ]

  replaying = [
    { Action = ["sqs:GetQueueAttributes", "sqs:SendMessage"], Resource = local.queues },
    { Action = ["kms:Decrypt", "kms:GenerateDataKey"], Resource = var.queue_key_arns },
  ]

  statements = merge(
    { replay = local.replaying, "read-0" = concat(local.querying, local.reading[0]) },
    { for share in range(1, local.shares) : "read-${share}" => local.reading[share] },
  )
  documents = {
    for name, statements in local.statements : name => jsonencode({
      Version   = "2012-10-17"
      Statement = [for statement in statements : merge(statement, { Effect = "Allow" }) if length(statement.Resource) > 0]
    })
  }
}

# IAM's names are global, so each region's policies get an ending of their own.
resource "aws_iam_policy" "read" {
  name_prefix = "${var.name}-read-"
  policy      = local.documents["read-0"]
}

resource "aws_iam_policy" "read_more" {
  count = local.shares - 1

  name_prefix = "${var.name}-read-"
  policy      = local.documents["read-${count.index + 1}"]
}

resource "aws_iam_policy" "replay" {
  count = length(local.queues) > 0 ? 1 : 0

  name_prefix = "${var.name}-replay-"
  policy      = local.documents.replay

  lifecycle {
    precondition {
      condition     = length(local.documents.replay) <= 6144
      error_message = "The replay queues do not fit one IAM policy. Give several cells the same ARN, ending in *."
    }
  }
}
