//! Lets a few jobs submit at a time, in the order of their coming. The others hold no reconcile while they wait, so
//! the change of a running job's pod never stands behind a burst.

use futures::channel::mpsc::UnboundedSender;
use parking_lot::Mutex;
use sparktenant_runtime::watch::Change;
use std::collections::{HashSet, VecDeque};
use tokio::sync::watch;

pub struct Turnstile {
    width: usize,
    wake: UnboundedSender<Change<String>>,
    /// Whether any job waits. What is not urgent holds back meanwhile.
    is_busy: watch::Sender<bool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    inside: usize,
    line: VecDeque<String>,
    in_line: HashSet<String>,
    /// Woken for a place that is kept for them.
    called: HashSet<String>,
}

/// Its place goes to the next in line when it is dropped.
pub struct Turn<'a>(&'a Turnstile);

impl Turnstile {
    pub fn new(width: usize, wake: UnboundedSender<Change<String>>, is_busy: watch::Sender<bool>) -> Self {
        Self { width, wake, is_busy, state: Mutex::default() }
    }

    /// The place that was kept for this job. Every reconcile asks, so that one is never kept in vain.
    pub fn kept_for(&self, name: &str) -> Option<Turn<'_>> {
        self.state.lock().called.remove(name).then(|| Turn(self))
    }

    /// Without a turn, the job is woken when it has one. One that `is_due` goes to the front.
    pub fn enter(&self, name: &str, is_due: bool) -> Option<Turn<'_>> {
        let mut state = self.state.lock();
        if state.inside < self.width {
            state.inside += 1;
            return Some(Turn(self));
        }
        if is_due && state.in_line.remove(name) {
            state.line.retain(|other| other != name);
        }
        if !state.called.contains(name) && state.in_line.insert(name.to_owned()) {
            let place = if is_due { 0 } else { state.line.len() };
            state.line.insert(place, name.to_owned());
            self.is_busy.send_if_modified(|busy| !std::mem::replace(busy, true));
        }
        None
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let Some(next) = state.line.pop_front() else {
            state.inside -= 1;
            self.0.is_busy.send_if_modified(std::mem::take);
            return;
        };
        state.in_line.remove(&next);
        state.called.insert(next.clone());
        // The receiver goes only when we all stop.
        let _ = self.0.wake.unbounded_send(Change::One(next));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_go_in_order_and_none_is_lost() {
        let ((wake, _woken), is_busy) = (futures::channel::mpsc::unbounded(), watch::Sender::new(false));
        let turnstile = Turnstile::new(1, wake, is_busy.clone());
        let first = turnstile.enter("a", false);
        assert!(first.is_some() && ["b", "c", "b"].iter().all(|name| turnstile.enter(name, false).is_none()));
        assert!(turnstile.enter("c", true).is_none());
        drop(first);
        assert!(*is_busy.borrow() && turnstile.kept_for("b").is_none() && turnstile.enter("c", false).is_none());
        assert!(["c", "b"].iter().all(|name| turnstile.kept_for(name).is_some()));
        assert!(!*is_busy.borrow() && turnstile.kept_for("b").is_none() && turnstile.enter("d", false).is_some());
    }
}
