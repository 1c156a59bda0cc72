use dlqx_model::{Class, Correction, Outline, Time, TriageAction, TriageEntry};
use dlqx_patterns::{
    Corrections, ErrorText, Placement, Rules, Ruling, Shape, Signature, difference, lookalikes, shared_template,
};

fn error(message: &str) -> ErrorText<'_> {
    ErrorText { error_type: "E", message, stack: "" }
}

fn outline(message: &str) -> Outline {
    Rules::default().explain(error(message)).outline.unwrap()
}

#[derive(Default)]
struct Team(Vec<TriageEntry>);

impl Team {
    fn place(&self, message: &str) -> Placement {
        let corrections = Corrections::new(self.0.iter());
        corrections.place(&Signature {
            key: Rules::default().explain(error(message)).key,
            p1: Rules::default().p1_id(error(message), &Ruling::default()),
            shape: Some(Shape::of(&outline(message)).into()),
            split_values: corrections.split_values(message, String::new),
        })
    }

    fn id(&self, message: &str) -> String {
        self.place(message).key.id.to_string()
    }

    fn add(&mut self, pattern: String, action: TriageAction, correction: Option<Correction>) {
        let [actor, environment, title, event] = ["ana", "prod", "", ""].map(String::from);
        let at = Time::default();
        let cells = Vec::new();
        self.0.push(TriageEntry {
            at,
            actor,
            environment,
            cells,
            pattern,
            title,
            event,
            action,
            until: None,
            note: None,
            correction,
            part_of: None,
        });
    }

    fn merge(&mut self, source: &str, target: &str) {
        let template = shared_template([outline(source), outline(target)].iter());
        let correction = Correction::Merge {
            patterns: vec![self.id(source)],
            fitting: Vec::new(),
            class: self.place(target).key.class,
            template,
        };
        self.add(self.id(target), TriageAction::Merge, Some(correction));
    }
}

const ACME: &str = "no price list for acme";
const GLOBEX: &str = "no price list for globex";
const LATER: &str = "no price list for big blue";

#[test]
fn a_merge_takes_what_fits_its_template_until_it_is_undone() {
    let mut team = Team::default();
    let own = [ACME, GLOBEX, LATER].map(|message| team.id(message));
    team.merge(GLOBEX, ACME);
    assert_eq!([GLOBEX, LATER].map(|message| team.id(message)), [&*own[0]; 2]);
    assert_ne!(team.id("no tax list for acme"), own[0]);
    assert!(team.place(GLOBEX).formers.iter().all(|(_, is_merged_away)| is_merged_away));
    assert!(team.place(ACME).formers.iter().all(|(_, is_merged_away)| !is_merged_away));

    for undone in [&own[0], &own[1]] {
        let mut team = Team(team.0.clone());
        team.add(undone.clone(), TriageAction::Unmerge, None);
        assert_eq!([ACME, GLOBEX, LATER].map(|message| team.id(message)), own);
    }
}

#[test]
fn unlike_patterns_merge_without_a_template_and_share_one_class() {
    let mut team = Team::default();
    assert_eq!(shared_template([outline("it timed out"), outline(ACME)].iter()), None);
    team.merge("it timed out", ACME);
    assert_eq!(team.place("it timed out").key, team.place(ACME).key);
    team.merge(ACME, "row is invalid");
    assert_eq!(team.place("it timed out").key, Team::default().place("row is invalid").key);
}

#[test]
fn the_parts_of_a_split_keep_its_corrected_class_and_no_later_template_joins_them() {
    let mut team = Team::default();
    let [first, second] = ["code 70011 for acme", "code 70012 for acme"];
    let whole = team.place(first).key.id;
    team.add(team.id(first), TriageAction::Classify, Some(Correction::Class { class: Class::Transient }));
    let split = Correction::Split { expression: "code (.+?) ".into(), in_stack: false };
    team.add(team.id(first), TriageAction::Split, Some(split));
    team.merge("code 1 for globex", "code 1 for initech");
    assert_ne!(team.id(first), team.id(second));
    assert!(team.place(second).is_or_was(whole) && team.place(second).key.class == Class::Transient);
    team.add(whole.to_string(), TriageAction::Unsplit, None);
    assert_eq!([first, second].map(|message| team.place(message).key.id), [whole; 2]);
}

#[test]
fn only_patterns_that_differ_in_a_name_are_suggested() {
    let outlines = [
        ACME,
        "invoice is open",
        GLOBEX,
        "invoice is draft",
        "invoice is void",
        "mail not sent: box full",
        "mail not sent: text missing",
        "could not load north prices today",
        "could not load south prices today",
    ]
    .map(outline);
    assert_eq!(lookalikes(&Vec::from_iter(&outlines)), [[0, 2]]);
    let template = shared_template([&outlines[0], &outlines[2]].into_iter()).unwrap();
    assert_eq!([&*template.wording, &difference(&template, &outlines[2])], ["no price list for ‹any›", "globex"]);
}
