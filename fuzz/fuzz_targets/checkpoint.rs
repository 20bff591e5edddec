//! Any bytes, as a PyTorch checkpoint. A tensor that is accepted must have the values that its shape promises.
#![no_main]

#[path = "../../src/models/checkpoint.rs"]
mod checkpoint;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for tensor in checkpoint::read(bytes).unwrap_or_default().values() {
        assert_eq!(tensor.values().len(), tensor.shape.iter().rev().product());
    }
});
