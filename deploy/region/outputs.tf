output "database" {
  value = aws_glue_catalog_database.dead_tasks.name
}

output "workgroup" {
  value = aws_athena_workgroup.dead_tasks.name
}

output "read_policy_arn" {
  description = "Enough to investigate. It can write only query results."
  value       = aws_iam_policy.read.arn
}

output "replay_policy_arn" {
  description = "Attach it beside the read policy. Null when no cell has a queue."
  value       = one(aws_iam_policy.replay[*].arn)
}
