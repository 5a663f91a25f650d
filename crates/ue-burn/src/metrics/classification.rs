use std::collections::BTreeMap;

/// The mean F1 over the classes that occur in the `(predicted, true)` pairs, as in scikit-learn; 0 with no pairs.
pub fn macro_f1(pairs: impl IntoIterator<Item = (usize, usize)>) -> f64 {
    let mut hits_and_mentions = BTreeMap::<usize, (f64, f64)>::new();
    for (predicted, truth) in pairs {
        for class in [predicted, truth] {
            let (hits, mentions) = hits_and_mentions.entry(class).or_default();
            *hits += f64::from(predicted == truth);
            *mentions += 1.0;
        }
    }
    let total = hits_and_mentions.values().fold(0.0, |total, (hits, mentions)| total + hits / mentions);
    total / hits_and_mentions.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assert_near;

    #[test]
    fn macro_f1_by_hand() {
        // Class 0: precision 2/3, recall 1. Class 1: precision 1, recall 1/3. Class 5 is only ever predicted.
        assert_near(&[macro_f1([(0, 0), (0, 0), (0, 1), (1, 1), (5, 1)])], &[(0.8 + 0.5 + 0.0) / 3.0]);
    }
}
