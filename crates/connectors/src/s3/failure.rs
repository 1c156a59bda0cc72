//! Tells S3's failures apart, each with its fix.

use dlqx_model::{Error, ErrorKind};

use crate::aws::{CREDENTIALS_HELP, lacks_credentials};

#[derive(Clone, Copy, Debug)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write to",
        }
    }

    fn permissions(self) -> &'static str {
        match self {
            Self::Read => "s3:ListBucket and s3:GetObject",
            Self::Write => "s3:PutObject",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Cannot {} {url}: {fault}", access.verb())]
struct S3Error {
    url: String,
    access: Access,
    fault: Fault,
    source: object_store::Error,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("no usable AWS credentials ({0}). {CREDENTIALS_HELP}")]
    NoCredentials(String),
    #[error("S3 rejected the credentials. {CREDENTIALS_HELP}")]
    Rejected,
    #[error("the credentials have expired. {CREDENTIALS_HELP}")]
    Expired,
    #[error("the bucket does not exist. Check its name, and the profile or endpoint that it belongs to.")]
    NoBucket,
    #[error(
        "access is denied{1}. These credentials need {rights} there, and a bucket whose requester pays needs `requester_pays`.",
        rights = .0.permissions()
    )]
    Denied(Access, Said),
    #[error(
        "its KMS key cannot be used{0}. These credentials need kms:Decrypt on it, and kms:GenerateDataKey to write."
    )]
    Kms(Said),
    #[error("the object is in cold storage, such as Glacier{0}. Restore it first.")]
    Cold(Said),
    #[error("the bucket is in another region. Set `region` or AWS_REGION.")]
    OtherRegion,
    #[error("{0}. Check the network and the endpoint.")]
    Other(String),
}

/// S3's own message, in brackets after a space.
#[derive(Debug)]
struct Said(Option<String>);

impl Said {
    fn within(answer: &str) -> Self {
        let message = answer.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>"));
        Self(message.and_then(|(escaped, _)| Some(quick_xml::escape::unescape(escaped).ok()?.into_owned())))
    }
}

impl std::fmt::Display for Said {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|message| write!(f, " (S3: {})", message.trim_end_matches('.')))
    }
}

pub fn explain(url: &str, access: Access, source: object_store::Error) -> Error {
    // object_store passes S3's error code on only as part of a message.
    let said = source.to_string();
    let has = |codes: &[&str]| codes.iter().any(|code| said.contains(code));
    let fault = if lacks_credentials(&source) {
        Fault::NoCredentials(Error::root_cause(&source))
    } else if has(&["InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"]) {
        Fault::Rejected
    } else if has(&["ExpiredToken"]) {
        Fault::Expired
    } else if has(&["NoSuchBucket", "InvalidBucketName"]) {
        Fault::NoBucket
    } else if has(&["<Code>InvalidObjectState"]) {
        Fault::Cold(Said::within(&said))
    } else if has(&["<Code>KMS.", "perform: kms:"]) {
        Fault::Kms(Said::within(&said))
    } else if has(&["AccessDenied", "403 Forbidden"]) {
        Fault::Denied(access, Said::within(&said))
    } else if has(&["redirect", "Redirect", "AuthorizationHeaderMalformed"]) {
        Fault::OtherRegion
    } else {
        Fault::Other(Error::root_cause(&source))
    };
    let kind = if matches!(fault, Fault::Cold(_)) { ErrorKind::Conflict } else { ErrorKind::Unavailable };
    Error::from_typed(kind, S3Error { url: url.to_owned(), access, fault, source })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(code: &str, message: &str) -> String {
        let answer = format!("403 Forbidden: <Error><Code>{code}</Code><Message>{message}</Message></Error>");
        explain("s3://a", Access::Read, object_store::Error::Generic { store: "S3", source: answer.into() }).message
    }

    #[test]
    fn a_denial_keeps_the_words_of_s3_and_one_by_kms_names_no_right_of_s3() {
        let denied = explained("AccessDenied", "an explicit deny in &quot;policy&quot;");
        assert!(
            denied.contains("(S3: an explicit deny in \"policy\")") && denied.contains("requester_pays"),
            "{denied}"
        );
        let by_kms = explained("AccessDenied", "User: u is not authorized to perform: kms:Decrypt on key/7");
        assert!(by_kms.contains("key/7") && !by_kms.contains("s3:GetObject"), "{by_kms}");
    }
}
