locals {
  archives = [for location in values(local.locations) : "arn:${local.partition}:s3:::${trimprefix(location, "s3://")}"]
  queues   = distinct(flatten([for cell in values(var.cells) : cell.replay_queues]))

  database  = aws_glue_catalog_database.dead_tasks.arn
  partition = split(":", local.database)[1]
  catalog   = replace(local.database, "/:database\\/.*/", ":catalog")

  read = [
    {
      Action   = ["athena:GetQueryExecution", "athena:GetQueryResults", "athena:StartQueryExecution", "athena:StopQueryExecution"]
      Resource = [aws_athena_workgroup.dead_tasks.arn]
    },
    # Athena reads the catalog and the archives, and writes its results, with the caller's rights.
    {
      Action   = ["glue:GetDatabase", "glue:GetPartition", "glue:GetPartitions", "glue:GetTable"]
      Resource = concat([local.catalog, local.database], [for table in aws_glue_catalog_table.dead_tasks : table.arn])
    },
    {
      Action   = ["s3:GetBucketLocation", "s3:ListBucket"]
      Resource = concat(distinct([for archive in local.archives : split("/", archive)[0]]), [aws_s3_bucket.results.arn])
    },
    { Action = ["s3:GetObject"], Resource = [for archive in local.archives : "${archive}/*"] },
    { Action = ["s3:ListBucketMultipartUploads"], Resource = [aws_s3_bucket.results.arn] },
    {
      Action   = ["s3:AbortMultipartUpload", "s3:GetObject", "s3:ListMultipartUploadParts", "s3:PutObject"]
      Resource = ["${aws_s3_bucket.results.arn}/*"]
    },
    { Action = ["kms:Decrypt", "kms:GenerateDataKey"], Resource = [aws_kms_key.results.arn] },
    { Action = ["kms:Decrypt"], Resource = var.archive_key_arns },
  ]

  replay = [
    { Action = ["sqs:GetQueueAttributes", "sqs:SendMessage"], Resource = local.queues },
    { Action = ["kms:Decrypt", "kms:GenerateDataKey"], Resource = var.queue_key_arns },
  ]

  documents = {
    for name, statements in { read = local.read, replay = local.replay } : name => jsonencode({
      Version   = "2012-10-17"
      Statement = [for statement in statements : merge(statement, { Effect = "Allow" }) if length(statement.Resource) > 0]
    })
  }
}

# IAM's names are global, so each region's policies get an ending of their own.
resource "aws_iam_policy" "read" {
  name_prefix = "${var.name}-read-"
  policy      = local.documents.read
}

resource "aws_iam_policy" "replay" {
  count = length(local.queues) > 0 ? 1 : 0

  name_prefix = "${var.name}-replay-"
  policy      = local.documents.replay
}
