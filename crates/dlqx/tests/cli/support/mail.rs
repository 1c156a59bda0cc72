/// A message as every broker can hold it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mail {
    pub body: Vec<u8>,
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Mail {
    pub fn new(body: impl AsRef<[u8]>) -> Self {
        Self { body: body.as_ref().to_vec(), headers: Vec::new() }
    }

    pub fn numbered(numbers: impl IntoIterator<Item = usize>) -> Vec<Self> {
        numbers.into_iter().map(|number| Self::new(format!(r#"{{"n":{number}}}"#))).collect()
    }

    pub fn with(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.headers.push((name.to_owned(), value.as_ref().to_vec()));
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own == name).map(|(_, value)| str::from_utf8(value).unwrap())
    }
}

/// Sorted, since not every broker keeps an order.
pub fn bodies(mails: &[Mail]) -> Vec<Vec<u8>> {
    let mut bodies = Vec::from_iter(mails.iter().map(|mail| mail.body.clone()));
    bodies.sort();
    bodies
}
