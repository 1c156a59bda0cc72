//! One frame of a JavaScript, JVM, .NET, Ruby, Rust or Go stack, and whose code it is.

use std::{iter::Peekable, str::Lines};

use dlqx_model::Frame;
use regex::Regex;

use crate::regex;

type Following<'a> = Peekable<Lines<'a>>;

/// Rust and Go print the file on a line of its own, which is then taken from `following`.
pub fn parse(line: &str, following: &mut Following) -> Option<Frame> {
    let line = line.trim();
    match line.strip_prefix("at ") {
        Some(call) => jvm(call).or_else(|| dotnet(call)).or_else(|| javascript(call)),
        None => rust(line, following).or_else(|| ruby(line)).or_else(|| go(line, following)),
    }
}

fn frame(function: &str, location: &str, library: Option<String>) -> Option<Frame> {
    Some(Frame { function: function.to_owned(), location: location.to_owned(), library })
}

fn first_group(regex: &Regex, text: &str) -> Option<String> {
    regex.captures(text)?.iter().skip(1).flatten().next().map(|group| group.as_str().to_owned())
}

fn jvm(call: &str) -> Option<Frame> {
    let found = regex!(
        r"^(?:[A-Za-z0-9.@_-]*//?)?([^ (]+)\(([^ )]+\.[a-z]+(?::[0-9]+)?|Native Method|Unknown Source|<generated>)\)"
    )
    .captures(call)?;
    let libraries = regex!(
        r"(?x)^(?: (java|javax|jakarta|jdk|sun|kotlinx?|scala|akka|clojure|reactor|okhttp3|okio|feign)\.
            | org\.(springframework|apache|hibernate|postgresql|eclipse|jboss|quartz)\.
            | com\.(sun|google|fasterxml|zaxxer|mysql|mongodb|amazonaws|rabbitmq)\.
            | io\.(netty|grpc|micrometer|vertx|lettuce)\. | software\.(amazon)\. )
            | \$(Proxy|\$Lambda|\$[A-Za-z]*CGLIB)"
    );
    frame(&found[1], &found[2], first_group(libraries, &found[1]))
}

fn dotnet(call: &str) -> Option<Frame> {
    let found = regex!(r"^([^ (]+)\([^)]*\)(?: in (.+):line ([0-9]+))?$").captures(call)?;
    let location = found.get(2).map_or(String::new(), |file| format!("{}:{}", file.as_str(), &found[3]));
    let libraries = regex!(r"^(System|Microsoft|Npgsql|Newtonsoft|MassTransit|NServiceBus|Polly|Amazon|Azure)\.");
    // Async methods and lambdas are compiled into classes that are named after them.
    let function = regex!(r"(?:<>c[A-Za-z0-9_]*\.)?<+([^<>]+)>[a-z]__[A-Za-z0-9_|]*(?:>d)?(?:\.MoveNext)?")
        .replace(&found[1], "$1");
    frame(&function, &location, first_group(libraries, &function))
}

fn javascript(call: &str) -> Option<Frame> {
    let found = regex!(r"^(?:async )?(?:(.+?) \((.+)\)|(\S+:[0-9]+:[0-9]+))(?: \{)?,?$").captures(call)?;
    let place = found.get(2).or(found.get(3))?.as_str();
    let location = first_group(regex!(r"^(.+:[0-9]+):[0-9]+$"), place).unwrap_or_else(|| place.to_owned());
    let built_in = location.starts_with("node:") || location.starts_with("internal/") || !location.contains(':');
    let package = first_group(regex!(r".*node_modules[/\\]((?:@[^/\\]+[/\\])?[^/\\]+)"), &location);
    let function = found.get(1).map_or("<anonymous>", |name| name.as_str());
    frame(function, &location, package.or_else(|| built_in.then(|| "node".to_owned())))
}

fn ruby(line: &str) -> Option<Frame> {
    let found = regex!(r"^(?:from )?(\S+:[0-9]+):in [`']([^']+)'").captures(line)?;
    let libraries = regex!(r".*/gems/([A-Za-z0-9_-]+?)-[0-9]|/lib/(ruby)/|^<(internal):");
    frame(&found[2], &found[1], first_group(libraries, &found[1]))
}

fn rust(line: &str, following: &mut Following) -> Option<Frame> {
    let found = regex!(r"^[0-9]+: +(?:0x[0-9a-f]+ - )?(\S.*)$").captures(line)?;
    let function = regex!(r"\[[0-9a-f]+\]|::h[0-9a-f]{4,16}$").replace_all(&found[1], "");
    let place = following.peek().and_then(|next| next.trim().strip_prefix("at "));
    let place = following.next_if(|_| place.is_some()).and(place).unwrap_or_default();
    if place.is_empty() && !function.contains("::") {
        return None;
    }
    let location = first_group(regex!(r"^(.+:[0-9]+):[0-9]+$"), place).unwrap_or_else(|| place.to_owned());
    let is_runtime = location.starts_with("/rustc/") || !function.contains("::");
    let library = first_group(regex!(r"/registry/src/[^/]+/([A-Za-z0-9_-]+?)-[0-9]"), &location)
        .or_else(|| is_runtime.then(|| "std".to_owned()))
        .or_else(|| first_group(regex!(r"^<?(std|core|alloc|tokio|anyhow|__rustc)::"), &function));
    frame(&function, &location, library)
}

fn go(line: &str, following: &mut Following) -> Option<Frame> {
    let location = first_group(regex!(r"^\s+(\S+\.go:[0-9]+)"), following.peek()?)?;
    following.next();
    let function = regex!(r"^created by |\([^()]*\)$| in goroutine [0-9]+$").replace_all(line, "");
    let library = first_group(
        regex!(r"/pkg/mod/([^@]+)@|/vendor/([^/]+/[^/]+/[^/]+)/|/(go)[0-9.-]*/src/[a-z0-9]+/|^(runtime)/"),
        &location,
    );
    frame(&function, &location, library)
}
