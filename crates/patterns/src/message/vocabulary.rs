//! The English words that errors are made of. Where a name could stand, one of these is taken for wording.

use std::{collections::HashSet, sync::LazyLock};

const GRAMMAR: &str = "a after against all also an and another any are as at be because been before between both but by can \
    could did do does during each for from had has have if in into is it its may more must of on once one only or other over \
    per should since so some still than that the their then there these this to under until via was were when where which \
    while who will with within would yet you your";

/// Each says that something is wrong, or how.
const TROUBLE: &str = "absent again already bad below blank broken busy cannot can't closed conflict corrupt couldn't crash \
    deadlock didn't died doesn't down due duplicate empty enough err error exceeds exception exist exists fail fails failure fatal \
    forbidden found frozen full gone illegal inactive incomplete inconsistent incorrect insufficient invalid isn't lacks large \
    late long lost low mismatch missing needs negative never nil no none not null off offline out overdue overflow paid \
    ready requires reset short slow small stale taken timed timeout too unable unavailable undefined unknown unreachable void \
    without won't wrong";

/// They follow a noun to name a part of the thing, as in "customer record".
const PARTS: &str = "access account action address agent amount api attempt authentication authorization balance batch body \
    cache call card check client code config configuration connection content context count create creation credentials \
    credit data date delete deletion delivery details directory document domain email entry event export field file folder \
    format function group handler header history id ids image import index info information input invoice item items job key \
    level limit line link list lock log login lookup manager member memory message metadata method mode name notification \
    number object operation option order output owner parse password path payload payment period permission plan policy \
    pool port price profile quota rate read record reference registration request response result role rule schema scope \
    send server service session settings setup size space state status storage stream subscription sync system table task \
    template thread time token total transaction transfer type update upload url usage validation value verification \
    version work worker write";

fn set(words: &'static str) -> HashSet<&'static str> {
    words.split_whitespace().collect()
}

fn is_inflected(word: &str) -> bool {
    word.len() > 5
        && word.bytes().all(|byte| byte.is_ascii_lowercase())
        && ["ed", "ing"].iter().any(|end| word.ends_with(end))
}

pub fn tells_of_trouble(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| set(TROUBLE));
    let word = word.to_lowercase();
    WORDS.contains(&*word) || (is_inflected(&word) && word.ends_with("ed"))
}

/// Whether it is a word that nothing would be called.
pub fn is_never_a_name(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| set(GRAMMAR));
    let lower = word.to_lowercase();
    WORDS.contains(&*lower) || is_inflected(&lower) || tells_of_trouble(word)
}

pub fn may_be_a_name(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| set(PARTS));
    let lower = word.to_lowercase();
    !is_never_a_name(word) && !WORDS.contains(&*lower) && !WORDS.contains(lower.trim_end_matches('s'))
}
