//! The one table of commands. Keys, the palette, the help and the hints on buttons all come from it.

use super::fields::Place;

macro_rules! commands {
    ($($group:literal { $($command:ident [$($key:literal),*] $label:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Command { $($($command,)*)* }

        pub const TABLE: &[Entry] =
            &[$($(Entry { command: Command::$command, keys: &[$($key),*], label: $label, group: $group },)*)*];
    };
}

pub struct Entry {
    pub command: Command,
    /// As `key_name` spells them. A space separates keys that are pressed one after the other.
    pub keys: &'static [&'static str],
    pub label: &'static str,
    pub group: &'static str,
}

commands! {
    "Move" {
        Next ["J", "↓"] "Next row",
        Previous ["K", "↑"] "Previous row",
        PageDown ["PageDown"] "Ten rows down",
        PageUp ["PageUp"] "Ten rows up",
        First ["Home"] "First row",
        Last ["End"] "Last row that is loaded",
        Right ["→"] "Unfold, or brush later",
        Left ["←"] "Fold, or brush earlier",
        ExtendOn ["Shift+J", "Shift+↓", "Shift+→"] "Extend the selection on",
        ExtendBack ["Shift+K", "Shift+↑", "Shift+←"] "Extend the selection back",
    }
    "Narrow" {
        Open ["Enter"] "Narrow to this",
        Exclude ["-"] "Exclude this",
        Widen ["Esc"] "Widen, or leave",
        Brush ["B"] "Brush the histogram",
        Spike ["M"] "Select the largest spike, then the next",
        StandsOut ["Shift+F"] "Narrow to what stands out most",
        Zoom ["Z"] "Zoom to the selection",
        ZoomOut ["Shift+Z"] "Zoom out",
        Search ["/"] "Search errors, payloads and ids, or type an expression",
        FilterIds ["#"] "Filter by a list of task ids…",
        FilterEvent ["E"] "Filter by event prefix",
        FilterWorkspace ["W"] "Filter by workspace, or replays by who",
        Facets ["F"] "Go to the facets",
        LeftToDo ["Shift+O"] "Show only what is open or died again",
        RemoveFilter ["U"] "Remove the last filter",
    }
    "Any field" {
        CountBy ["Shift+V"] "Count by a field, with every value…",
        ShowAsFacet ["Alt+F"] "Show this field as a facet, or not",
        ShowAsColumn ["Alt+C"] "Show this field as a column, or not",
        ShowAsSeries ["Alt+H"] "Stack the histogram by this field, or not",
    }
    "Scope" {
        ChooseCells ["C"] "Choose environment and cells",
        ChooseTime ["T"] "Choose the time range",
        SwitchZone ["Shift+T"] "Switch between UTC and local time",
        Nearest ["N"] "Jump to the nearest data",
        FurtherBack ["Shift+N"] "Look further back",
        AllData ["Shift+G"] "Show all the data that there is",
        Refresh ["."] "Refresh",
        AutoRefresh ["Shift+A"] "Turn auto-refresh on or off",
        Sources ["Q"] "Show the queues and streams, and collect…",
        ReadAll ["Shift+Q"] "Copy every queue that can safely be read",
        MoveQueue ["Shift+M"] "Move this queue's messages into its archive…",
        Problems ["!"] "Show what went wrong",
        Cancel ["Shift+C"] "Cancel the scan or replay",
    }
    "Task" {
        Select ["X"] "Select this task",
        SelectAll ["A"] "Select all or none",
        Payload ["P"] "Go to the payload",
        Headers ["Shift+H"] "Show or leave the message's headers",
        Bytes ["Shift+B"] "Show or leave the body as hex",
        Stack ["S"] "Go to the stack",
        Unfold ["O"] "Unfold or fold library frames",
        Raw ["Shift+P"] "Show payload and stack as stored",
        Copy ["Y"] "Copy this value or record",
        CopyId ["I"] "Copy the task's id",
        Reveal ["V"] "Reveal masked values (audited)",
        OpenLink ["G L"] "Open the task's first link",
    }
    "Pattern" {
        About ["Shift+W"] "Show why these tasks are one pattern",
        Acknowledge ["1"] "Acknowledge",
        Mute ["2"] "Mute…",
        Resolve ["3"] "Resolve…",
        Note ["4"] "Add a note…",
        Reopen ["0"] "Reopen",
        SetAside ["Shift+U"] "List the muted and resolved patterns, or the open ones",
        Merge ["5"] "Merge the patterns that are probably one with this",
        Uncorrect ["6"] "Undo this pattern's merge or split",
    }
    "Share" {
        CopyLink ["L"] "Copy a link to this view",
        CopySummary ["Shift+Y"] "Copy an incident summary as Markdown",
        Export [] "Export…",
        ExportCsv ["Shift+X"] "Export as CSV",
        ExportLines ["Shift+L"] "Export as JSON Lines",
    }
    "Replay" {
        Replay ["R"] "Replay this or the selection…",
        ReplayAll ["Shift+R"] "Replay everything that matches…",
        Dismiss ["D"] "Dismiss this or the selection…",
        Edit ["Shift+E"] "Edit the payload and replay…",
        Advice ["H"] "Show how to recover",
        ChooseResend ["Alt+1"] "Choose a resend",
        ChooseDelayed ["Alt+2"] "Choose a delayed resend",
        ChooseErrorChannel ["Alt+3"] "Choose the error channel",
        WholeRange ["Alt+W"] "Take the whole range, or only the selected time",
        RemoveSettled ["Alt+S"] "Take settled messages out of the queue afterwards, or not",
        ResetRetries ["Alt+R"] "Reset the tasks' spent retries, or not",
        Transform ["Alt+T"] "Edit every payload with a jq program",
        Accept ["Alt+A"] "Accept the next caution",
        Confirm ["Ctrl+Enter"] "Confirm",
    }
    "After confirming" {
        Pause ["Shift+S"] "Pause the replay",
        Resume ["Ctrl+."] "Resume the replay",
        GoOn ["Ctrl+G"] "Go on now, without the delay or the canary",
        ChangeRate ["="] "Change the rate…",
        Retry [] "Retry the failed tasks",
        ReplayLeft [] "Replay the tasks that are still dead…",
        Restore [] "Restore the dismissed tasks",
        Investigation ["Shift+I"] "Open the investigation behind it",
    }
    "Anywhere" {
        GoOverview ["G O"] "Go to the overview",
        GoPatterns ["G I"] "Go to the patterns",
        GoTasks ["G T"] "Go to the tasks",
        GoTriage ["G R"] "Go to the triage",
        GoHistory ["G H"] "Go to the history",
        SwitchTheme ["Shift+D"] "Switch between dark and light",
        Palette ["Ctrl+K"] "Run a command",
        Help ["?"] "Show all keys",
        SignOut [] "Sign out",
    }
    "Desktop app" {
        Connections ["Ctrl+O"] "Switch connection…",
        Quit ["Ctrl+Q"] "Quit",
    }
}

impl Command {
    /// Whether it acts on the rows, or on the one under the cursor.
    pub fn needs_rows(self) -> bool {
        use Command::*;
        (matches!(TABLE[self as usize].group, "Move" | "Pattern") && self != SetAside)
            || matches!(
                self,
                Open | Exclude
                    | Copy
                    | CopyId
                    | Select
                    | SelectAll
                    | Replay
                    | ReplayAll
                    | Dismiss
                    | Edit
                    | Advice
                    | Nearest
                    | Spike
                    | CopySummary
            )
    }

    /// Whether it leads to a decision or a report, which partial counts must not.
    pub fn needs_whole_answer(self) -> bool {
        self.changes_something() || matches!(self, Self::SelectAll | Self::CopySummary)
    }

    /// Whether it takes an operator.
    pub fn changes_something(self) -> bool {
        use Command::*;
        match TABLE[self as usize].group {
            "Pattern" => !matches!(self, About | SetAside),
            "After confirming" => self != Investigation,
            _ => matches!(self, Replay | ReplayAll | Dismiss | Edit | ReadAll | MoveQueue),
        }
    }

    /// What people also call it.
    fn synonyms(self) -> &'static str {
        use Command::*;
        match self {
            Help => "help shortcuts keyboard",
            Export | ExportCsv | ExportLines => "download save file",
            Replay | ReplayAll => "retry redrive requeue resend",
            Dismiss => "delete discard ignore",
            Search => "find filter query",
            ChooseTime | AllData => "date period",
            Refresh => "reload",
            SwitchTheme => "theme",
            SwitchZone => "timezone",
            SignOut => "logout log",
            CopySummary => "report",
            Advice => "playbook",
            _ => "",
        }
    }

    pub fn showing_at(place: Place) -> Self {
        match place {
            Place::Facet => Self::ShowAsFacet,
            Place::Column => Self::ShowAsColumn,
            Place::Series => Self::ShowAsSeries,
        }
    }

    pub fn asks_for_text(self) -> bool {
        use Command::*;
        matches!(self, Replay | ReplayAll | Dismiss | Edit | Mute | Resolve | Note)
    }

    pub fn may_send(self) -> bool {
        matches!(self, Self::Confirm | Self::Resume | Self::GoOn | Self::Retry)
    }

    /// The first of its keys, for hints.
    pub fn key(self) -> &'static str {
        TABLE[self as usize].keys.first().copied().unwrap_or_default()
    }
}

/// Spells a key press as the table does. `control` is Ctrl or Cmd.
pub fn key_name(key: &str, shift: bool, control: bool) -> String {
    let name = match key {
        "ArrowDown" => "↓".to_owned(),
        "ArrowUp" => "↑".to_owned(),
        "ArrowLeft" => "←".to_owned(),
        "ArrowRight" => "→".to_owned(),
        "Escape" => "Esc".to_owned(),
        letter if letter.len() == 1 => letter.to_uppercase(),
        named => named.to_owned(),
    };
    // Which symbols need Shift depends on the keyboard's layout.
    let is_symbol = key.len() == 1 && !key.starts_with(char::is_alphabetic);
    format!("{}{}{name}", if control { "Ctrl+" } else { "" }, if shift && !is_symbol { "Shift+" } else { "" })
}

/// The command of a key, given the key before it.
pub fn for_key(before: &str, key: &str) -> Option<Command> {
    let find = |keys: &str| TABLE.iter().find(|entry| entry.keys.contains(&keys)).map(|entry| entry.command);
    find(&format!("{before} {key}")).or_else(|| find(key))
}

/// For the desktop app's menu, which may not name a command that sends.
pub fn named(name: &str) -> Option<Command> {
    let commands = TABLE.iter().map(|entry| entry.command);
    commands.filter(|command| !command.may_send()).find(|command| format!("{command:?}") == name)
}

/// The entries that hold every typed word.
pub fn search(typed: &str) -> impl Iterator<Item = &'static Entry> {
    let typed = typed.to_lowercase();
    let worth_listing = |entry: &&Entry| entry.group != "Move" && entry.command != Command::Palette;
    TABLE.iter().filter(worth_listing).filter(move |entry| {
        let text = format!("{} {} {}", entry.label, entry.group, entry.command.synonyms()).to_lowercase();
        typed.split_whitespace().all(|word| text.contains(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_commands() {
        let keys: Vec<_> = TABLE.iter().flat_map(|entry| entry.keys).collect();
        assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
    }

    #[test]
    fn the_palette_knows_the_usual_words() {
        let first = |typed| search(typed).next().map(|entry| entry.command);
        assert_eq!(
            ["help", "Download", "log out"].map(first),
            [Command::Help, Command::Export, Command::SignOut].map(Some)
        );
    }

    #[test]
    fn no_single_key_sends_anything() {
        for sending in TABLE.iter().filter(|entry| entry.command.may_send()) {
            assert!(sending.keys.iter().all(|key| key.starts_with("Ctrl+")));
        }
    }

    #[test]
    fn presses_find_their_commands_whatever_the_layout_or_caps_lock() {
        let press = |before, key, shift, control| for_key(before, &key_name(key, shift, control));
        assert_eq!(press("", "/", true, false), Some(Command::Search));
        assert_eq!(press("", "R", false, false), Some(Command::Replay));
        assert_eq!(press("", "R", true, false), Some(Command::ReplayAll));
        assert_eq!(press("G", "t", false, false), Some(Command::GoTasks));
        assert_eq!(press("J", "t", false, false), Some(Command::ChooseTime));
        assert_eq!(press("", "r", false, true), None);
    }

    #[test]
    fn the_manual_has_a_key_for_every_command_and_no_other_key() {
        let manual = include_str!("../../../docs/dashboard.md");
        let section = manual.split("\n## ").find(|section| section.starts_with("Keys")).unwrap();
        let keys: Vec<_> = section.split('`').skip(1).step_by(2).collect();
        let missing = TABLE.iter().filter(|entry| entry.keys.first().is_some_and(|first| !keys.contains(first)));
        assert_eq!(Vec::from_iter(missing.map(|entry| entry.label)), [""; 0]);
        for key in keys.iter() {
            assert!(TABLE.iter().any(|entry| entry.keys.contains(key)), "{key}");
        }
    }
}
