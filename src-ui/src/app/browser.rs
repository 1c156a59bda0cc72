//! The few things that the page asks of the browser directly.

use leptos::prelude::{document, event_target, request_animation_frame, window};
use wasm_bindgen::JsCast;
use web_sys::{Blob, HtmlDialogElement, HtmlElement, ScrollIntoViewOptions, ScrollLogicalPosition, Url};

const THEME_KEY: &str = "dlqx-theme";

/// Every screen is one level deep, so the page works under any prefix.
pub fn base_path() -> String {
    let path = window().location().pathname().unwrap_or_default();
    format!("{}/", path.rsplit_once('/').map_or("", |(folder, _)| folder))
}

pub fn base_url() -> String {
    let location = window().location();
    format!("{}//{}{}", location.protocol().unwrap_or_default(), location.host().unwrap_or_default(), base_path())
}

pub fn zone_name() -> String {
    let options = js_sys::Intl::DateTimeFormat::default().resolved_options();
    js_sys::Reflect::get(&options, &"timeZone".into())
        .ok()
        .and_then(|name| name.as_string())
        .unwrap_or("local time".into())
}

pub fn random_id() -> String {
    format!("{:x}", js_sys::Math::random().to_bits())
}

pub fn find<T: JsCast>(selector: &str) -> Option<T> {
    document().query_selector(selector).ok()??.dyn_into().ok()
}

pub fn focus(selector: &str) {
    if let Some(element) = find::<HtmlElement>(selector) {
        _ = element.focus();
    }
}

pub fn reveal(id: &str) {
    let options = ScrollIntoViewOptions::new();
    options.set_block(ScrollLogicalPosition::Nearest);
    if let Some(element) = document().get_element_by_id(id) {
        element.scroll_into_view_with_scroll_into_view_options(&options);
    }
}

/// Closing before removal gives the focus back to where it was.
pub fn close_dialog() {
    if let Some(dialog) = find::<HtmlDialogElement>("dialog[open]") {
        dialog.close();
    }
}

pub async fn copy(text: &str) -> bool {
    // Without HTTPS there is no clipboard at all.
    window().is_secure_context()
        && wasm_bindgen_futures::JsFuture::from(window().navigator().clipboard().write_text(text)).await.is_ok()
}

pub fn download(name: &str, text: &str) -> Option<()> {
    let blob = Blob::new_with_str_sequence(&js_sys::Array::of1(&text.into())).ok()?;
    let url = Url::create_object_url_with_blob(&blob).ok()?;
    let link = document().create_element("a").ok()?;
    link.set_attribute("href", &url).and_then(|()| link.set_attribute("download", name)).ok()?;
    link.dyn_into::<HtmlElement>().ok()?.click();
    Url::revoke_object_url(&url).ok()
}

pub fn restore_theme() {
    let stored = window().local_storage().ok().flatten().and_then(|storage| storage.get_item(THEME_KEY).ok()?);
    if let Some(theme) = stored {
        apply_theme(&theme);
    }
}

/// Anything but "dark" and "light" follows the system.
pub fn apply_theme(theme: &str) {
    if let Some(root) = document().document_element() {
        _ = root.set_attribute("data-theme", theme);
    }
}

pub fn open_tab(url: &str) {
    _ = window().open_with_url_and_target_and_features(url, "_blank", "noreferrer");
}

pub fn switch_theme() {
    let Some(root) = document().document_element() else { return };
    let prefers_dark =
        || window().match_media("(prefers-color-scheme: dark)").ok().flatten().is_some_and(|media| media.matches());
    let is_dark = root.get_attribute("data-theme").map_or_else(prefers_dark, |theme| theme == "dark");
    let theme = if is_dark { "light" } else { "dark" };
    apply_theme(theme);
    if let Ok(Some(storage)) = window().local_storage() {
        _ = storage.set_item(THEME_KEY, theme);
    }
}

/// Text that appears under the caret is selected, so that typing replaces it and does not add to it.
pub fn suggest(input: &web_sys::HtmlInputElement, text: &str) {
    if input.value() != text {
        input.set_value(text);
        if document().active_element().as_ref() == Some(input.as_ref()) {
            input.select();
        }
    }
}

/// So that typing replaces the text. WebKit puts the caret back after the focus event, hence the second time.
pub fn select_all(event: leptos::ev::FocusEvent) {
    let input = event_target::<web_sys::HtmlInputElement>(&event);
    let before = input.value();
    input.select();
    request_animation_frame(move || {
        if input.value() == before || before.is_empty() {
            input.select()
        }
    });
}
