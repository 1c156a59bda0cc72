//! What surrounds the page when it is not alone in a tab: a portal, or the desktop app.

pub mod connections;
pub mod desktop;
pub mod portal;
