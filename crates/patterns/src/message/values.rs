//! Finds the values in one line of a message: the parts that differ between tasks that died of one cause.
//!
//! `p1` ids depend on all of this, so new rules go into `placed_values`.

use std::ops::Range;

use crate::regex;

pub struct Value {
    pub place: Range<usize>,
    pub name: &'static str,
}

/// In order, and never overlapping.
pub fn find(line: &str) -> Vec<Value> {
    // The first alternative that matches wins, so what must stay wording comes before what would swallow it.
    let shapes = regex!(
        r#"(?x)
          (?<keep>
            (?-u:\b)(?i:status(?:[\ _]?code)?|http|code|answered|responded(?:\ with)?)[\ :=]+[1-5][0-9]{2}(?-u:\b)
          | (?-u:\b)(?i:attribute|method|named|column|constraint|relation|property|reading|setting|argument|parameter|variable)
            :?\ ['"`][A-Za-z_][A-Za-z_.?!]*['"`]
          | "(?:GET|HEAD|POST|PUT|PATCH|DELETE)\x20 | \ HTTP/[0-9.]+"
          | (?-u:\b)(?i:reason|error|err|cause|code|status|state|action|op|operation)=[A-Za-z_.]+(?-u:\b) )
        | (?<time>(?-u:\b)
            (?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ +)?(?:[0-9]{1,2}\ )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)
            \ +[0-9][0-9\ ,:.]*[0-9](?:\ [A-Z]{2,3}T|\ UTC)?(?:\ [0-9]{4})?
          | [0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T\ ][0-9]{2}:[0-9:.]*[0-9](?:Z|[+-][0-9:]{4,5})?)?(?-u:\b))
        | (?<url>(?-u:\b)[a-z][a-z0-9+]*://[^\s"'<>)]*[^\s"'<>).,:;])
        | (?<string>(?-u:\B)'[^']*'(?-u:\B) | "[^"]*" | `[^`']*[`'] | 「[^」]*」 | “[^”]*” | ‘[^’]*’ | «[^»]*»)
        | (?<email>[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)
        | (?<uuid>(?-u:\b)[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}(?-u:\b))
        | (?<host>/?(?-u:\b)(?:
            [0-9]{1,3}(?:\.[0-9]{1,3}){3}
          | (?:[0-9a-fA-F]{1,4}:{1,2}){3,}[0-9a-fA-F]{1,4}
          | (?:[a-z0-9_-]+\.){2,}[a-z][a-z0-9-]+
          | [a-zA-Z0-9_.-]+\.(?:com|net|org|io|dev|co|edu|gov|local|internal|test|example)
          | localhost)(?-u:\b)(?::[0-9]+)?)
        | (?<path>
            (?:(?-u:\B)[.~]* | (?-u:\b)[A-Za-z0-9_.{}-]+(?:/[A-Za-z0-9_.-]+))(?:/+[A-Za-z0-9_.@%+~=?&-]*[A-Za-z0-9_])+/?
          | (?:(?-u:\b)[A-Za-z]:|\\)(?:\\+[A-Za-z0-9_.$~?-]+)+
          | (?-u:\b)[A-Za-z0-9_./-]+\.(?:csv|json|jsonl|txt|xml|ya?ml|pdf|png|jpe?g|zip|gz|html?|md|log|dat|db|tmp|docx|xlsx)(?-u:\b))
        | (?<n>(?:(?-u:\B)[-<])?(?-u:\b)[0-9]+(?:[.,:][0-9]+)*)
            (?<unit>\ ?(?:[nuµm]?s|secs?|seconds?|min|minutes?|h|hours?|bytes?|[kKMGT]i?B|B))?(?-u:\b)(?<tail>[-_][A-Za-z0-9_-]*[A-Za-z0-9])?
        | (?<id>(?-u:\b)(?:
            [A-Za-z_][A-Za-z_~@\#-]*[0-9](?:[A-Za-z0-9_~@\#.-]*[A-Za-z0-9])? | [0-9][A-Za-z0-9_-]*
          | [a-z]{2,5}_[a-z]*[A-Z][A-Za-z]{6,} | (?:[a-f]{8,}|[A-F]{8,})(?-u:\b)))
        | (?<flag>(?-u:\b)(?:[Tt]rue|[Ff]alse)(?-u:\b))
        "#
    );
    const NAMES: [&str; 10] = ["time", "url", "string", "email", "uuid", "host", "path", "n", "id", "flag"];
    let mut values = Vec::new();
    let mut wording_from = 0;
    for found in shapes.captures_iter(line) {
        let Some(whole) = found.get(0) else { continue };
        names_in(line, wording_from..whole.start(), &mut values);
        wording_from = whole.end();
        values.extend(NAMES.into_iter().find_map(|name| {
            let place = found.name(name)?.range();
            Some(if found.name("tail").is_some() {
                Value { place: whole.range(), name: "id" }
            } else {
                Value { place, name }
            })
        }));
    }
    names_in(line, wording_from..line.len(), &mut values);
    values
}

/// Plain words that are values by their place: after `key=`, or as the name of a user, a tenant and the like.
fn names_in(line: &str, within: Range<usize>, values: &mut Vec<Value>) {
    let named = regex!(
        r"(?x)
          [A-Za-z_)\]]=\(?(?<assigned>[\p{L}_][\p{L}_.-]*)
        | (?:^|(?-u:\b)(?:for|by|of|to|from|in|on|as|[Ii]nvalid|[Uu]nknown|[Nn]o\ such)\ |[:,;]\ )
          (?i:user|tenant|workspace|account|customer|org|organi[sz]ation|team|project|bucket|host):?\ +(?<called>[\p{L}_][\p{L}_.-]*)"
    );
    let grammar = regex!(
        r"(?x)^(?: is|was|are|has|had|have|not|no|does|did|can|cannot|could|must|may|will|with|without|and|or|the|a|an|in|on|at|to|by
        | for|from|of|id|name|unknown|already|[a-z]+(?:ed|ing) )\.?$"
    );
    for found in named.captures_iter(&line[within.clone()]) {
        let word = found.name("assigned").or(found.name("called").filter(|word| !grammar.is_match(word.as_str())));
        let place = |word: regex::Match| {
            within.start + word.start()..within.start + word.start() + word.as_str().trim_end_matches('.').len()
        };
        values.extend(word.map(|word| Value { place: place(word), name: "name" }));
    }
}
