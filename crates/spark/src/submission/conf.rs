//! Spark settings that remember which field they came from, so that an error can name it.

use super::Result;
use crate::size;
use sparktenant_api::{StringMap, field::FieldError};
use std::{collections::BTreeMap, fmt::Display, str::FromStr};

/// A key under `spark.kubernetes.`.
macro_rules! k8s {
    ($($format:tt)*) => { format!("spark.kubernetes.{}", format_args!($($format)*)) };
}
pub(super) use k8s;

#[derive(Clone, Debug)]
pub struct Setting {
    pub value: String,
    pub source: String,
}

impl Setting {
    pub fn error(&self, message: impl Into<String>) -> FieldError {
        FieldError::new(&self.source, message)
    }

    pub fn parse<T: FromStr>(&self, expected: &str) -> Result<T> {
        self.value
            .trim()
            .to_ascii_lowercase()
            .parse()
            .map_err(|_| self.error(format!("{:?} is not {expected}", self.value)))
    }

    pub fn mebibytes(&self) -> Result<u64> {
        Ok(size::bytes(&self.value, size::MIB).map_err(|message| self.error(message))? / size::MIB)
    }
}

#[derive(Default)]
pub struct Conf(BTreeMap<String, Setting>);

impl Conf {
    pub fn set(&mut self, key: impl Into<String>, value: impl Display, source: impl Into<String>) {
        self.0.insert(key.into(), Setting { value: value.to_string(), source: source.into() });
    }

    pub fn set_some(&mut self, key: impl Into<String>, value: Option<impl Display>, source: impl Into<String>) {
        if let Some(value) = value {
            self.set(key, value, source);
        }
    }

    /// Sets what we work out ourselves.
    pub fn derive(&mut self, key: impl Into<String>, value: impl Display) {
        self.set(key, value, "spec");
    }

    pub fn set_each(&mut self, prefix: &str, entries: &StringMap, source: &str) {
        for (key, value) in entries {
            self.set(format!("{prefix}{key}"), value, format!("{source}.{key}"));
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Setting> {
        self.0.remove(key)
    }

    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.0.get(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(|setting| setting.value.as_str())
    }

    pub fn parse<T: FromStr>(&self, key: &str, expected: &str) -> Result<Option<T>> {
        self.get(key).map(|setting| setting.parse(expected)).transpose()
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.parse(key, "true or false")?.unwrap_or(false))
    }

    /// The items of a comma-separated list.
    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.text(key).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    /// The settings whose keys start with `prefix`, by the rest of their key.
    pub fn under<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a Setting)> + use<'a> {
        let prefix = prefix.to_owned();
        self.0.range(prefix.clone()..).map_while(move |(key, setting)| Some((key.strip_prefix(&prefix)?, setting)))
    }

    pub fn values_under(&self, prefix: &str) -> StringMap {
        self.under(prefix).map(|(key, setting)| (key.to_owned(), setting.value.clone())).collect()
    }
}
