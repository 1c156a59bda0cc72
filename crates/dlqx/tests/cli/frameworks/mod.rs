//! Job frameworks' own stores, with real workers that really fail.

mod conformance;
mod guides;
mod postgres;
mod redis;
mod shop;
