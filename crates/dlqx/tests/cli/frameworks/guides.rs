//! The manual's guides, each with a real worker.

use super::shop::{Framework, Shop};
use crate::support::{eventually, guide::Guide};

async fn follow(guide: &str, example_url: &str, framework: Framework) {
    let shop = Shop::with_dead(framework, 12).await;
    shop.fix_the_gateway();
    let _worker = shop.work();
    Guide::read(guide).with(example_url, &format!("'{}'", shop.url)).follow(&shop.site, "timed out").await;
    eventually(async || (shop.charged().len() >= 8).then_some(())).await;
    assert_eq!((shop.charged(), shop.dead()), (vec![1, 2, 4, 5, 7, 8, 10, 11], 4));
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn the_guide_to_bullmq() {
    follow("bullmq", "redis://localhost:6379", Framework::BullMq6).await;
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn the_guide_to_sidekiq() {
    follow("sidekiq", "redis://localhost:6379", Framework::Sidekiq).await;
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn the_guide_to_postgresql() {
    for framework in [Framework::River, Framework::Oban, Framework::PgBoss] {
        follow("postgresql", "postgres://dlqx@localhost/shop", framework).await;
    }
}
