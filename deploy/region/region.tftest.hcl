mock_provider "aws" {
  mock_resource "aws_glue_catalog_database" {
    defaults = { arn = "arn:aws:glue:eu-west-1:123456789012:database/dlq_explorer" }
  }

  mock_resource "aws_s3_bucket" {
    defaults = { arn = "arn:aws:s3:::results", bucket = "results" }
  }

  mock_resource "aws_kms_key" {
    defaults = { arn = "arn:aws:kms:eu-west-1:123456789012:key/results" }
  }
}

variables {
  cells = {
    "Cell-1" = { location = "s3://one/dead/", replay_queues = ["arn:aws:sqs:eu-west-1:123456789012:overflow"] }
    "cell-2" = { location = "s3://two", layout = "firehose" }
  }
}

run "tables_are_named_and_projected_as_dlqx_expects" {
  assert {
    condition     = aws_glue_catalog_table.dead_tasks["Cell-1"].name == "dead_tasks_cell_1"
    error_message = "The name is not the one that an athena source assumes."
  }

  assert {
    condition = [for table in aws_glue_catalog_table.dead_tasks : [table.parameters["storage.location.template"], table.parameters["projection.dt.range"]]] == [
      ["s3://one/dead/dt=$${dt}/hour=$${hour}/", "2024-01-01,NOW+1DAYS"],
      ["s3://two/$${dt}/$${hour}/", "2024/01/01,NOW+1DAYS"],
    ]
    error_message = "A projection would match nothing."
  }
}

run "reading_writes_only_results_and_replaying_only_sends" {
  assert {
    condition = flatten([
      for statement in jsondecode(aws_iam_policy.read.policy).Statement : statement.Resource
      if length(regexall("Put|Delete|Send|Create|\\*", join(" ", statement.Action))) > 0
    ]) == ["arn:aws:s3:::results/*"]
    error_message = "The read policy can write elsewhere."
  }

  assert {
    condition = length(setsubtract(
      ["arn:aws:glue:eu-west-1:123456789012:catalog", "arn:aws:s3:::one", "arn:aws:s3:::one/dead/*", "arn:aws:s3:::two/*"],
      flatten(jsondecode(aws_iam_policy.read.policy).Statement[*].Resource),
    )) == 0
    error_message = "The read policy lacks the catalog or an archive."
  }

  assert {
    condition     = flatten(jsondecode(aws_iam_policy.replay[0].policy).Statement[*].Action) == ["sqs:GetQueueAttributes", "sqs:SendMessage"]
    error_message = "The replay policy allows something else."
  }
}

run "each_policy_fits_its_limit_however_many_cells_there_are" {
  variables {
    cells            = { for number in range(200) : "cell-${number}" => { location = "s3://dead-letters-of-cell-${number}/dead" } }
    archive_key_arns = [for number in range(40) : "arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890${number}"]
  }

  assert {
    condition     = alltrue([for policy in concat([aws_iam_policy.read], aws_iam_policy.read_more) : length(policy.policy) <= 6144])
    error_message = "IAM would refuse a policy."
  }

  assert {
    condition = length(setsubtract(
      concat(var.archive_key_arns, [for number in range(200) : "arn:aws:s3:::dead-letters-of-cell-${number}/dead/*"]),
      flatten([for policy in concat([aws_iam_policy.read], aws_iam_policy.read_more) : jsondecode(policy.policy).Statement[*].Resource]),
    )) == 0
    error_message = "An archive or a key is in no policy."
  }
}
