//! `cargo xtask crds` writes the CRDs from the Rust types. A test fails when the files have drifted from them.

use anyhow::{Context, Result, bail};
use kube::ResourceExt;
use std::{
    fs,
    path::{Path, PathBuf},
};

/// Helm cannot read outside its chart, so the chart has its own copy.
const FOLDERS: [&str; 2] = ["crds", "charts/sparktenant/files/crds"];

fn main() -> Result<()> {
    if !std::env::args().skip(1).eq(["crds"]) {
        bail!("usage: cargo xtask crds");
    }
    for (path, text) in manifests()? {
        fs::create_dir_all(path.parent().context("a manifest has no folder")?)?;
        fs::write(&path, text).with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(())
}

fn manifests() -> Result<Vec<(PathBuf, String)>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut manifests = Vec::new();
    for crd in sparktenant_api::crds::all() {
        let text =
            format!("# Generated from crates/api by `make crds`. Do not edit.\n{}", serde_saphyr::to_string(&crd)?);
        manifests
            .extend(FOLDERS.map(|folder| (root.join(folder).join(format!("{}.yaml", crd.name_any())), text.clone())));
    }
    Ok(manifests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_crds_match_the_types() {
        let manifests = manifests().unwrap();
        for (path, text) in &manifests {
            assert!(
                fs::read_to_string(path).is_ok_and(|stored| stored == *text),
                "{} is stale: run `make crds`",
                path.display()
            );
            let siblings = fs::read_dir(path.parent().unwrap()).unwrap().count();
            assert_eq!(siblings, manifests.len() / FOLDERS.len(), "a stray file lies beside {}", path.display());
        }
    }
}
