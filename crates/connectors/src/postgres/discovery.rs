//! Finds the frameworks' tables in every schema, by their names and columns.

use std::{marker::PhantomData, sync::Arc};

use async_trait::async_trait;
use dlqx_model::Result;
use url::Url;

use super::{
    jobs::{Framework, JobsConfig},
    link::{Link, is_postgres, quoted, sql},
    oban::Oban,
    pg_boss::PgBoss,
    river::River,
};
use crate::{BrokerConfig, Discover, Discovered, Found, broker::keys, dead_set::check_names_whole_store};

const MOST_QUEUES: i64 = 100;

struct Database {
    url: Url,
    link: Arc<Link>,
}

pub fn open(broker: &BrokerConfig) -> Result<Option<Box<dyn Discover>>> {
    if !is_postgres(&broker.url) {
        return Ok(None);
    }
    check_names_whole_store(&broker.url)?;
    Ok(Some(Box::new(Database { url: broker.url.clone(), link: Link::shared(&broker.url)? })))
}

#[async_trait]
impl Discover for Database {
    fn label(&self) -> String {
        format!("PostgreSQL {}", self.link.address)
    }

    fn place(&self) -> String {
        format!("postgres {}", crate::place_of(&self.canonical_url()))
    }

    async fn discover(&self) -> Result<Discovered> {
        let mut discovered = Discovered::default();
        self.add_tables_of::<River>(&mut discovered).await?;
        self.add_tables_of::<Oban>(&mut discovered).await?;
        self.add_tables_of::<PgBoss>(&mut discovered).await?;
        if discovered.existing.is_empty() {
            discovered.unseen.push(format!(
                "{} has no table of River, Oban or pg-boss. To read another table, give it a [[cells]] section of the kind \"postgres\".",
                self.link.address
            ));
        }
        Ok(discovered)
    }
}

impl Database {
    /// The same whether or not the usual port is written.
    fn canonical_url(&self) -> Url {
        let mut url = self.url.clone();
        url.set_query(None);
        _ = url.set_port(Some(self.url.port().unwrap_or(5432)));
        url
    }

    /// The catalogue also shows the tables that the login may not read, which `information_schema` hides.
    async fn add_tables_of<F: Framework>(&self, discovered: &mut Discovered) -> Result<()> {
        let select = "SELECT nspname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
                      WHERE relname = $1 AND relkind IN ('r', 'p') \
                      AND $2 <@ array(SELECT attname::text FROM pg_attribute WHERE attrelid = pg_class.oid) ORDER BY 1";
        for (schema,) in self.link.read::<(String,)>(sql(select).bind(F::TABLE).bind(F::COLUMNS)).await? {
            let name = if schema == "public" { F::TABLE.to_owned() } else { format!("{schema}.{}", F::TABLE) };
            discovered.existing.insert(name.clone());
            match self.queues_with_dead_jobs::<F>(&schema).await {
                Ok(origins) => discovered.found.push(self.found::<F>(name, schema, origins)),
                Err(error) => discovered.unseen.push(format!("{name} is passed over. {error}")),
            }
        }
        Ok(())
    }

    async fn queues_with_dead_jobs<F: Framework>(&self, schema: &str) -> Result<Vec<String>> {
        let select = format!(
            "SELECT DISTINCT {}::text FROM {}.{} WHERE state = '{}' ORDER BY 1 LIMIT $1",
            F::QUEUE_COLUMN,
            quoted(schema),
            F::TABLE,
            F::DEAD_STATE
        );
        Ok(self.link.read(sql(select).bind(MOST_QUEUES)).await?.into_iter().map(|(queue,)| queue).collect())
    }

    fn found<F: Framework>(&self, name: String, schema: String, origins: Vec<String>) -> Found {
        let mut url = self.canonical_url();
        url.query_pairs_mut().append_pair("queue", &name);
        let config = JobsConfig::<F> { url: self.url.clone(), schema: Some(schema), framework: PhantomData };
        Found { name, origins, oldest: None, url, source: keys(F::KIND, &config), needs_archive: true, way_back: None }
    }
}
