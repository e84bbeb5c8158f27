//! Types that are serialized in the journal.

mod sandbox_settings;
mod secret_access;
mod spending_policy;
mod test_results;

pub use sandbox_settings::{NetworkMode, SandboxSettings};
pub use secret_access::SecretAccess;
pub use spending_policy::{
    DEFAULT_BUDGET_USD, SpendingPolicy, USD_PER_MILLION_INPUT_TOKENS, USD_PER_MILLION_OUTPUT_TOKENS, estimate_cost_usd,
};
pub use test_results::{ComparisonRequest, FlakyTest, TestComparison, TestCounts};

/// Returns whether `value` is its type's default. Such a field is omitted, so that the hash of a stored plan is stable.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
