//! Label and annotation keys.

/// On everything made for a tenant, and on the namespace that it claims.
pub const TENANT: &str = "sparktenant.dev/tenant";
/// The annotation `<tenant>/<hash of what we applied>`. It tells our objects from ones that only carry the label.
pub const APPLIED: &str = "sparktenant.dev/applied";
/// The annotation on a claimed namespace that records what we changed there, so that we can undo it.
pub const CLAIM: &str = "sparktenant.dev/claim";
/// The annotation on a namespace that we created. It names the tenant, and outlives it.
pub const CREATED_FOR: &str = "sparktenant.dev/created-for";
/// The annotation on a claimed namespace that lists the accounts with a driver's rights, separated by commas.
pub const ACCOUNTS: &str = "sparktenant.dev/accounts";
/// The annotation on a claimed namespace whose drivers may create pods only under those accounts.
pub const ONLY_ACCOUNTS: &str = "sparktenant.dev/only-tenant-accounts";
/// The annotation on a claimed namespace that lists where its images may come from, separated by commas.
pub const REGISTRIES: &str = "sparktenant.dev/allowed-registries";
/// The annotation by which a job or schedule chooses a profile of the tenant's policy.
pub const PROFILE: &str = "sparktenant.dev/profile";
/// The annotation by which a job or schedule goes ahead of others of its PriorityClass in the queue.
pub const PRIORITY: &str = "sparktenant.dev/priority";
/// The annotation on a queued job that orders it among those created in the same second.
pub const ARRIVAL: &str = "sparktenant.dev/arrival";
/// The annotation on a driver pod that says how much room the queue keeps for its executors.
pub const RESERVATION: &str = "sparktenant.dev/reservation";
/// On each Service that exposes something, with the name of its provider.
pub const PROVIDER: &str = "sparktenant.dev/provider";
/// The annotation on what a controller keeps up to date, with a hash of what it applied.
pub const CONTENT: &str = "sparktenant.dev/content";
/// The annotation on a driver pod that writes to the tenant's history.
pub const EVENT_LOG: &str = "sparktenant.dev/event-log";
/// The annotation on a controller's Lease that carries its [`crate::settings::ControllerReport`].
pub const REPORT: &str = "sparktenant.dev/report";
/// On executors whose memory limit the pod webhook sets, with that limit as its value.
pub const MEMORY_LIMIT: &str = "sparktenant.dev/memory-limit";
/// The annotation `<submission id>/<hash of the spec>` on an application that Kubeflow's operator started.
pub const ADOPTED: &str = "sparktenant.dev/adopted";
pub const FINALIZER: &str = "sparktenant.dev/drain";

pub const NAME: &str = "app.kubernetes.io/name";
pub const COMPONENT: &str = "app.kubernetes.io/component";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
pub const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

pub const KUEUE: &str = "kueue.x-k8s.io/queue-name";

/// The one label of a job that Kubeflow's metrics carry.
pub const APP_TYPE: &str = "app_type";
pub const APP_NAME: &str = "sparkoperator.k8s.io/app-name";
pub const SCHEDULE_NAME: &str = "sparkoperator.k8s.io/scheduled-app-name";
pub const CONNECT_NAME: &str = "sparkoperator.k8s.io/connect-name";
pub const CREATED: &str = "sparkoperator.k8s.io/created-by-spark-operator";
pub const SUBMISSION_ID: &str = "sparkoperator.k8s.io/submission-id";
pub const LAUNCHED: &str = "sparkoperator.k8s.io/launched-by-spark-operator";
pub const MUTATED: &str = "sparkoperator.k8s.io/mutated-by-spark-operator";

pub const SPARK_ROLE: &str = "spark-role";
pub const SPARK_APP_SELECTOR: &str = "spark-app-selector";
pub const SPARK_APP_NAME: &str = "spark-app-name";
pub const SPARK_VERSION: &str = "spark-version";
pub const SPARK_EXECUTOR_ID: &str = "spark-exec-id";
