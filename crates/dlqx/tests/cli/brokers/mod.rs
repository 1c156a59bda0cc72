//! Dead letters in RabbitMQ, SQS and Kafka.

mod awkward;
mod conventions;
mod declared;
mod destinations;
mod discovery;
pub mod doctor;
mod fidelity;
mod kafka;
mod kafka_log;
mod mistakes;
mod place;
mod queues;
mod rabbitmq;
mod real_frameworks;
mod registry;
mod returns;
mod secure;
mod sources;
mod streams;
mod surviving;
mod workers;

/// Runs each test of a suite once for each kind of place. The kinds with an attribute need a service.
macro_rules! conformance {
    ($tests:tt for $($(#[$needs:meta])* $kind:ident),* $(,)?) => {
        $($crate::brokers::conformance!(@kind $tests [$($needs)*] $kind);)*
    };
    (@kind [$($test:ident),* $(,)?] $needs:tt $kind:ident) => {
        mod $kind {
            $($crate::brokers::conformance!(@test $test $needs $kind);)*
        }
    };
    (@test $test:ident [$($needs:meta)*] $kind:ident) => {
        #[tokio::test]
        $(#[$needs])*
        async fn $test() {
            super::$test($crate::brokers::place::Place::$kind().await).await;
        }
    };
}
use conformance;
