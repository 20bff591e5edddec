//! Reads the tensors of a PyTorch checkpoint in the format from before version 1.6.
//!
//! The file is five pickles and then the tensors' bytes. A pickle is a program that tells Python which
//! functions to call. Here each call is only noted, so nothing in the file is ever executed.
//!
//! This depends on nothing else in the crate, so that it fuzzes alone.

use std::collections::BTreeMap;

/// The pickles before the weights: a magic number, the format's version and the writer's type sizes.
const HEADER_PICKLES: usize = 3;

// The opcodes of pickle protocol 2 that PyTorch writes, by their names in Python's `pickletools`.
const PROTO: u8 = 0x80;
const STOP: u8 = b'.';
const MARK: u8 = b'(';
const NONE: u8 = b'N';
const NEWTRUE: u8 = 0x88;
const NEWFALSE: u8 = 0x89;
const BININT: u8 = b'J';
const BININT1: u8 = b'K';
const BININT2: u8 = b'M';
const LONG1: u8 = 0x8a;
const BINUNICODE: u8 = b'X';
const GLOBAL: u8 = b'c';
const EMPTY_TUPLE: u8 = b')';
const EMPTY_LIST: u8 = b']';
const EMPTY_DICT: u8 = b'}';
const TUPLE: u8 = b't';
const TUPLE1: u8 = 0x85;
const TUPLE2: u8 = 0x86;
const TUPLE3: u8 = 0x87;
const APPEND: u8 = b'a';
const APPENDS: u8 = b'e';
const SETITEM: u8 = b's';
const SETITEMS: u8 = b'u';
const REDUCE: u8 = b'R';
const BUILD: u8 = b'b';
const BINPERSID: u8 = b'Q';
const BINPUT: u8 = b'q';
const LONG_BINPUT: u8 = b'r';
const BINGET: u8 = b'h';
const LONG_BINGET: u8 = b'j';

/// A tensor of 32-bit floats, in row-major order.
pub struct Tensor<'a> {
    /// The length of each axis.
    pub shape: Vec<usize>,
    bytes: &'a [u8],
}

impl Tensor<'_> {
    /// As many values as the shape holds.
    pub fn values(&self) -> Vec<f32> {
        self.bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    }
}

/// The tensors of floats in a checkpoint, by name. `None` unless the file is a whole checkpoint of weights.
pub fn read(file: &[u8]) -> Option<BTreeMap<&str, Tensor<'_>>> {
    let mut reader = Reader { rest: file, values: Vec::new() };
    for _ in 0..HEADER_PICKLES {
        reader.pickle()?;
    }
    let (weights, storage_order) = (reader.pickle()?, reader.pickle()?);
    let described = reader.items(weights)?.as_chunks().0.iter();
    let described = described.map(|&[name, tensor]| Some((reader.text(name)?, reader.layout(tensor)?)));
    let layouts: Vec<_> = described.collect::<Option<_>>()?;
    let value_sizes: BTreeMap<_, _> =
        layouts.iter().map(|(_, layout)| (layout.storage, layout.value_size)).collect();

    let mut storages = BTreeMap::new();
    for key in reader.items(storage_order)?.to_vec() {
        let key = reader.text(key)?;
        let count = reader.number(size_of::<u64>())?;
        storages.insert(key, reader.take(count.checked_mul(*value_sizes.get(key)?)?)?);
    }
    let floats = layouts.into_iter().filter(|(_, layout)| layout.value_size == size_of::<f32>());
    floats.map(|(name, layout)| Some((name, layout.tensor(&storages)?))).collect()
}

/// Where a tensor's values are. A *storage* is a run of values at the end of the file.
struct Layout<'a> {
    storage: &'a str,
    value_size: usize,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> Layout<'a> {
    fn tensor(self, storages: &BTreeMap<&str, &'a [u8]>) -> Option<Tensor<'a>> {
        let mut count = 1usize;
        for (axis, &length) in self.shape.iter().enumerate().rev() {
            let row_major = length == 1 || self.strides.get(axis) == Some(&count);
            count = count.checked_mul(length).filter(|_| row_major)?;
        }
        let start = storages.get(self.storage)?.get(self.offset.checked_mul(self.value_size)?..)?;
        Some(Tensor { bytes: start.get(..count.checked_mul(self.value_size)?)?, shape: self.shape })
    }
}

/// A value's place in [`Reader::values`]. Values refer to each other by place, so no nesting causes recursion.
type Place = usize;

enum Value<'a> {
    /// `None`, a truth value or a long integer, none of which matters here.
    Ignored,
    Number(usize),
    Text(&'a str),
    /// The name of a class or a function, without its module.
    Global(&'a str),
    /// A tuple, a list, or a dictionary's keys and values in turn.
    Items(Vec<Place>),
    /// A call of the function that makes a tensor, with these arguments.
    Tensor(Place),
}

struct Reader<'a> {
    rest: &'a [u8],
    values: Vec<Value<'a>>,
}

impl<'a> Reader<'a> {
    /// Reads the next pickle, and returns the place of its result.
    fn pickle(&mut self) -> Option<Place> {
        let (mut stack, mut marks, mut memo) = (Vec::new(), Vec::new(), BTreeMap::new());
        loop {
            match self.take(1)?[0] {
                STOP => return stack.pop(),
                PROTO => _ = self.take(1)?,
                MARK => marks.push(stack.len()),
                BINPUT => _ = memo.insert(self.number(1)?, *stack.last()?),
                LONG_BINPUT => _ = memo.insert(self.number(4)?, *stack.last()?),
                BINGET => stack.push(*memo.get(&self.number(1)?)?),
                LONG_BINGET => stack.push(*memo.get(&self.number(4)?)?),
                // A storage stands for the tuple that describes it, which is on the stack already.
                BINPERSID => {}
                // The state that this would give a dictionary holds only version numbers.
                BUILD => _ = stack.pop()?,
                opcode @ (APPEND | APPENDS | SETITEM | SETITEMS) => {
                    let items = pop_operands(opcode, &mut stack, &mut marks)?;
                    let Value::Items(container) = &mut self.values[*stack.last()?] else { return None };
                    container.extend(items);
                }
                opcode => {
                    let value = self.value(opcode, pop_operands(opcode, &mut stack, &mut marks)?)?;
                    stack.push(self.values.len());
                    self.values.push(value);
                }
            }
        }
    }

    /// The new value that an opcode makes, unless it is one that a file of weights has no use for.
    fn value(&mut self, opcode: u8, operands: Vec<Place>) -> Option<Value<'a>> {
        Some(match opcode {
            NONE | NEWTRUE | NEWFALSE => Value::Ignored,
            LONG1 => self.counted(1).map(|_| Value::Ignored)?,
            BININT1 => Value::Number(self.number(1)?),
            BININT2 => Value::Number(self.number(2)?),
            BININT => Value::Number(self.number(4)?),
            BINUNICODE => Value::Text(str::from_utf8(self.counted(4)?).ok()?),
            GLOBAL => Value::Global(self.line().and_then(|_module| self.line())?),
            EMPTY_TUPLE | EMPTY_LIST | EMPTY_DICT | TUPLE | TUPLE1 | TUPLE2 | TUPLE3 => {
                Value::Items(operands)
            }
            REDUCE => match self.values[operands[0]] {
                Value::Global("OrderedDict") => Value::Items(Vec::new()),
                Value::Global("_rebuild_tensor_v2") => Value::Tensor(operands[1]),
                _ => return None,
            },
            _ => return None,
        })
    }

    fn layout(&self, tensor: Place) -> Option<Layout<'a>> {
        let Value::Tensor(arguments) = self.values[tensor] else { return None };
        let &[storage, offset, shape, strides, ..] = self.items(arguments)? else { return None };
        let &[_, class, key, ..] = self.items(storage)? else { return None };
        let value_size = match self.values[class] {
            Value::Global("FloatStorage") => size_of::<f32>(),
            Value::Global("LongStorage") => size_of::<i64>(),
            _ => return None,
        };
        let Value::Number(offset) = self.values[offset] else { return None };
        let (shape, strides) = (self.axes(shape)?, self.axes(strides)?);
        Some(Layout { storage: self.text(key)?, value_size, offset, shape, strides })
    }

    /// A number for each axis of a tensor.
    fn axes(&self, tuple: Place) -> Option<Vec<usize>> {
        const MAX_AXES: usize = 8;
        let number = |&place: &Place| if let Value::Number(n) = self.values[place] { Some(n) } else { None };
        self.items(tuple).filter(|items| items.len() <= MAX_AXES)?.iter().map(number).collect()
    }

    fn items(&self, place: Place) -> Option<&[Place]> {
        if let Value::Items(items) = &self.values[place] { Some(items) } else { None }
    }

    fn text(&self, place: Place) -> Option<&'a str> {
        if let Value::Text(text) = self.values[place] { Some(text) } else { None }
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    /// An unsigned number of `size` bytes, the least significant first.
    fn number(&mut self, size: usize) -> Option<usize> {
        self.take(size)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)).try_into().ok()
    }

    /// Bytes that follow their own count, which is a number of `size` bytes.
    fn counted(&mut self, size: usize) -> Option<&'a [u8]> {
        self.number(size).and_then(|count| self.take(count))
    }

    fn line(&mut self) -> Option<&'a str> {
        let length = self.rest.iter().position(|&byte| byte == b'\n')?;
        str::from_utf8(&self.take(length + 1)?[..length]).ok()
    }
}

/// Takes the values that an opcode works on off the stack.
fn pop_operands(opcode: u8, stack: &mut Vec<Place>, marks: &mut Vec<usize>) -> Option<Vec<Place>> {
    let count = match opcode {
        TUPLE | APPENDS | SETITEMS => stack.len().checked_sub(marks.pop()?)?,
        TUPLE1 | APPEND => 1,
        TUPLE2 | SETITEM | REDUCE => 2,
        TUPLE3 => 3,
        _ => 0,
    };
    Some(stack.split_off(stack.len().checked_sub(count)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A checkpoint whose one tensor, `w`, is made by calling `function` on the last two of three floats.
    fn checkpoint(function: &str, stride: u8) -> Vec<u8> {
        let floats = [9.0f32, 1.5, -2.0].map(f32::to_le_bytes);
        let parts: [&[u8]; 8] = [
            b"N.N.N.\x80\x02ccollections\nOrderedDict\n)RX\x01\0\0\0wctorch._utils\n",
            function.as_bytes(),
            b"\n((Nctorch\nFloatStorage\nX\x01\0\0\0ktQK\x01K\x02\x85K",
            &[stride],
            b"\x85tRs.",
            b"]X\x01\0\0\0ka.",
            &3u64.to_le_bytes(),
            floats.as_flattened(),
        ];
        parts.concat()
    }

    #[test]
    fn reads_a_tensor_from_within_its_storage() {
        let file = checkpoint("_rebuild_tensor_v2", 1);
        let tensors = read(&file).unwrap();
        assert_eq!((&tensors["w"].shape[..], tensors["w"].values()), (&[2][..], vec![1.5, -2.0]));
        assert!((0..file.len()).all(|length| read(&file[..length]).is_none()));
    }

    #[test]
    fn refuses_other_functions_and_scattered_values() {
        assert!(read(&checkpoint("print", 1)).is_none());
        assert!(read(&checkpoint("_rebuild_tensor_v2", 2)).is_none());
    }
}
