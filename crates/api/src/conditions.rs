//! Conditions and events: how an object says what is going on.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};

/// Kubernetes' limit for an event's note, which suits messages in status too.
const MAX_MESSAGE_BYTES: usize = 1024;

/// A condition before it is dated.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Finding {
    pub holds: bool,
    pub reason: String,
    pub message: String,
}

impl Finding {
    pub fn yes(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { holds: true, reason: reason.into(), message: message.into() }
    }

    pub fn no(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { holds: false, ..Self::yes(reason, message) }
    }

    /// The condition `kind`. It keeps its transition time from `previous` if its truth has not changed.
    pub fn dated(&self, kind: &str, previous: &[Condition], generation: Option<i64>, now: Timestamp) -> Condition {
        let status = if self.holds { "True" } else { "False" };
        let since = find(previous, kind).filter(|old| old.status == status).map(|old| old.last_transition_time.clone());
        Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: self.reason.clone(),
            message: bounded(&self.message),
            observed_generation: generation,
            last_transition_time: since.unwrap_or_else(|| stamp(now)),
        }
    }
}

/// An event before it is published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub warning: bool,
    pub reason: String,
    pub note: String,
}

impl Notice {
    pub fn normal(reason: impl Into<String>, note: impl Into<String>) -> Self {
        Self { warning: false, reason: reason.into(), note: note.into() }
    }

    pub fn warning(reason: impl Into<String>, note: impl Into<String>) -> Self {
        Self { warning: true, ..Self::normal(reason, note) }
    }

    /// As few warnings as hold all the lines, and no more than ten.
    pub fn listing(reason: &str, lines: impl IntoIterator<Item = String>) -> Vec<Self> {
        let mut notices: Vec<Self> = Vec::new();
        for line in lines {
            match notices.last_mut().filter(|last| last.note.len() + line.len() < MAX_MESSAGE_BYTES) {
                Some(last) => last.note.extend(["\n", &line]),
                None => notices.push(Self::warning(reason, line)),
            }
        }
        notices.truncate(10);
        notices
    }
}

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

pub fn holds(conditions: &[Condition], kind: &str) -> bool {
    find(conditions, kind).is_some_and(|condition| condition.status == "True")
}

/// `now` in whole seconds, as it will read back from the API server.
pub fn stamp(now: Timestamp) -> Time {
    Time(Timestamp::from_second(now.as_second()).unwrap_or(now))
}

/// `message`, cut to the length that status and events allow.
pub fn bounded(message: &str) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.to_owned();
    }
    let head = message.get(..message.floor_char_boundary(MAX_MESSAGE_BYTES - 3)).unwrap_or_default();
    format!("{head}...")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_transition_time_moves_only_with_the_truth() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let first = [Finding::no("A", "").dated("Ready", &[], None, at(1))];
        assert_eq!(Finding::no("B", "").dated("Ready", &first, None, at(2)).last_transition_time.0, at(1));
        assert_eq!(Finding::yes("C", "").dated("Ready", &first, None, at(3)).last_transition_time.0, at(3));
    }

    #[test]
    fn long_messages_are_cut_between_characters() {
        assert_eq!(bounded(&"é".repeat(600)), format!("{}...", "é".repeat(510)));
    }
}
