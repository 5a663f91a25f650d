use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};
use ue_burn::calibration::ScoreKind;

/// A way to score how uncertain a prediction is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Method {
    /// Softmax response: `1 − max p`.
    Sr,
    /// The Mahalanobis distance of the head's features from the nearest class.
    Md,
    /// MC dropout in all layers: `1 − max p̄` over 20 passes.
    Mc,
}

impl Method {
    /// Every method.
    pub const ALL: [Self; 3] = [Self::Sr, Self::Md, Self::Mc];

    /// Its name in flags, records and bundles.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sr => "sr",
            Self::Md => "md",
            Self::Mc => "mc",
        }
    }

    pub(crate) fn is_single_pass(self) -> bool {
        self != Self::Mc
    }

    pub(crate) fn kind(self, classes: usize) -> ScoreKind {
        match self {
            Self::Sr | Self::Mc => ScoreKind::Probability { classes },
            Self::Md => ScoreKind::Magnitude,
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Method {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|method| method.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("the methods are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

impl From<Method> for String {
    fn from(method: Method) -> Self {
        method.name().into()
    }
}

impl TryFrom<String> for Method {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
