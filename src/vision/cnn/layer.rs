//! The order of a network's layers, and the values that pass between them.
//!
//! Value zero is the network's input, and value `n` is the output of the `n`th layer.

/// One step of a network.
pub struct Layer<O> {
    pub operation: O,
    pub inputs: Vec<usize>,
    /// The inputs that no later layer needs.
    last_uses: Vec<usize>,
}

/// Appends a layer, and returns the number of its output.
pub fn append<O>(layers: &mut Vec<Layer<O>>, operation: O, inputs: Vec<usize>) -> usize {
    layers.iter_mut().for_each(|layer| layer.last_uses.retain(|value| !inputs.contains(value)));
    layers.push(Layer { operation, last_uses: inputs.clone(), inputs });
    layers.len()
}

impl<O> Layer<O> {
    /// Moves the values that are no longer needed to `spare`. Using their memory next keeps the work in the cache.
    pub fn release<T: Default>(&self, values: &mut [T], spare: &mut Vec<T>) {
        spare.extend(self.last_uses.iter().map(|&value| std::mem::take(&mut values[value])));
    }
}
