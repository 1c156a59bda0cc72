use anyhow::Result;
use clap::Args;
use dlqx_server::Config;

#[derive(Args, Default)]
#[command(next_help_heading = "Errors of messages that carry none")]
pub struct Errors {
    /// Logs in a file, a folder, s3://bucket/prefix or cloudwatch://REGION/GROUP, or Celery's results at redis://host;
    /// repeat it for more
    #[arg(long, value_name = "PATH_OR_URL")]
    errors: Vec<String>,
    /// A field of the logs in which even a short or a shared id counts; repeat it for more
    #[arg(long, value_name = "NAME", requires = "errors")]
    errors_id_field: Vec<String>,
    /// Of the times that the logs write without one: UTC, local or an offset such as +02:00 [default: UTC]
    #[arg(long, value_name = "ZONE", requires = "errors", allow_hyphen_values = true)]
    errors_time_zone: Option<String>,
}

impl Errors {
    pub fn is_given(&self) -> bool {
        !self.errors.is_empty()
    }

    pub fn add_to(&self, config: &mut Config) -> Result<()> {
        for location in &self.errors {
            config.add_errors(location, |errors| {
                errors.id_fields.clone_from(&self.errors_id_field);
                errors.time_zone.clone_from(&self.errors_time_zone);
            })?;
        }
        Ok(())
    }
}
