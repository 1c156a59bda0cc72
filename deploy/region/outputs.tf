output "database" {
  value = aws_glue_catalog_database.dead_tasks.name
}

output "workgroup" {
  value = aws_athena_workgroup.dead_tasks.name
}

output "read_policy_arn" {
  description = "The first of read_policy_arns, and the only one up to about 50 cells."
  value       = aws_iam_policy.read.arn
}

output "read_policy_arns" {
  description = "Together, enough to investigate. They can write only query results."
  value       = concat([aws_iam_policy.read.arn], aws_iam_policy.read_more[*].arn)
}

output "replay_policy_arn" {
  description = "Attach it beside the read policy. Null when no cell has a queue."
  value       = one(aws_iam_policy.replay[*].arn)
}
