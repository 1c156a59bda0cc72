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
    #[error("access is denied. These credentials need {} there.", .0.permissions())]
    Denied(Access),
    #[error("the bucket is in another region. Set `region` or AWS_REGION.")]
    OtherRegion,
    #[error("{0}. Check the network and the endpoint.")]
    Other(String),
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
    } else if has(&["AccessDenied", "403 Forbidden"]) {
        Fault::Denied(access)
    } else if has(&["redirect", "Redirect", "AuthorizationHeaderMalformed"]) {
        Fault::OtherRegion
    } else {
        Fault::Other(Error::root_cause(&source))
    };
    Error::from_typed(ErrorKind::Unavailable, S3Error { url: url.to_owned(), access, fault, source })
}
