//! The few ONNX messages and fields that packs are written with. Decoding drops every other field.

use std::path::Path;

use prost::Message;

use super::PackError;
use super::error::at;

const IR_VERSION: i64 = 8;
const OPSET: i64 = 13;

// TensorProto.DataType
const FLOAT: i32 = 1;
const UINT8: i32 = 2;
const INT8: i32 = 3;
const INT32: i32 = 6;
const INT64: i32 = 7;

// AttributeProto.AttributeType
const INTS: i32 = 7;

/// `ModelProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, required, tag = "7")]
    pub graph: Graph,
    #[prost(message, repeated, tag = "8")]
    opsets: Vec<Opset>,
}

#[derive(Clone, PartialEq, Message)]
struct Opset {
    #[prost(string, required, tag = "1")]
    domain: String,
    #[prost(int64, tag = "2")]
    version: i64,
}

/// `GraphProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Node>,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "5")]
    pub constants: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<Port>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<Port>,
}

/// `NodeProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    attributes: Vec<Attribute>,
}

/// `AttributeProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(float, optional, tag = "2")]
    float: Option<f32>,
    #[prost(int64, optional, tag = "3")]
    integer: Option<i64>,
    #[prost(bytes = "vec", optional, tag = "4")]
    text: Option<Vec<u8>>,
    #[prost(int64, repeated, tag = "8")]
    integers: Vec<i64>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

/// `TensorProto`.
#[derive(Clone, PartialEq, Message)]
pub struct Tensor {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    element: i32,
    #[prost(float, repeated, tag = "4")]
    listed_floats: Vec<f32>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "vec", optional, tag = "9")]
    raw: Option<Vec<u8>>,
}

/// `ValueInfoProto`, for a tensor of floats.
#[derive(Clone, PartialEq, Message)]
pub struct Port {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    kind: PortType,
}

#[derive(Clone, PartialEq, Message)]
struct PortType {
    #[prost(message, required, tag = "1")]
    tensor: TensorType,
}

#[derive(Clone, PartialEq, Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    element: i32,
    #[prost(message, optional, tag = "2")]
    shape: Option<PortShape>,
}

#[derive(Clone, PartialEq, Message)]
struct PortShape {
    #[prost(message, repeated, tag = "1")]
    sides: Vec<Side>,
}

#[derive(Clone, PartialEq, Message)]
struct Side {
    #[prost(int64, optional, tag = "1")]
    length: Option<i64>,
}

impl Model {
    /// Wraps a graph of standard operators.
    pub fn new(graph: Graph) -> Self {
        Self { ir_version: IR_VERSION, graph, opsets: vec![Opset { domain: String::new(), version: OPSET }] }
    }

    /// Reads an ONNX file.
    pub fn read(file: &Path) -> Result<Self, PackError> {
        Self::from_bytes(&std::fs::read(file).map_err(at(file))?)
    }

    /// Parses an ONNX file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, PackError> {
        Self::decode(bytes).map_err(|error| PackError::Model(error.to_string()))
    }

    /// The contents of an ONNX file.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }
}

impl Graph {
    /// Appends an operator whose attributes are all lists of integers, and returns its output's name.
    pub fn apply(
        &mut self,
        operator: &str,
        inputs: &[&str],
        output: &str,
        lists: &[(&str, &[usize])],
    ) -> String {
        let attributes = lists.iter().map(|(name, values)| Attribute {
            name: (*name).into(),
            integers: values.iter().map(|&value| value as i64).collect(),
            kind: INTS,
            ..Attribute::default()
        });
        self.nodes.push(Node {
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            outputs: vec![output.into()],
            operator: operator.into(),
            attributes: attributes.collect(),
        });
        output.into()
    }

    /// The node that takes `value`, unless none or several do.
    pub fn only_user(&self, value: &String) -> Option<&Node> {
        let mut users = self.nodes.iter().filter(|node| node.inputs.contains(value));
        users.next().filter(|_| users.next().is_none())
    }

    /// One of a node's inputs, if it is a constant.
    pub fn input_of(&self, node: &Node, place: usize) -> Option<&Tensor> {
        let name = node.inputs.get(place)?;
        self.constants.iter().find(|constant| constant.name == *name)
    }

    /// Adds a constant, and returns its name.
    pub fn constant<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) -> String {
        self.constants.push(Tensor {
            shape: shape.iter().map(|&side| side as i64).collect(),
            element: T::CODE,
            listed_floats: Vec::new(),
            name: name.into(),
            raw: Some(bytemuck::cast_slice(values).to_vec()),
        });
        name.into()
    }
}

impl Node {
    /// An attribute that is an integer or a list of them. It is empty if the node lacks it.
    pub fn integers(&self, name: &str) -> Vec<usize> {
        let attribute = self.attributes.iter().filter(|attribute| attribute.name == name);
        let values = attribute.flat_map(|attribute| attribute.integer.iter().chain(&attribute.integers));
        values.map(|&value| value as usize).collect()
    }

    /// Sets an integer attribute, adding it if need be.
    pub fn set(&mut self, name: &str, value: usize) {
        const INT: i32 = 2;
        self.attributes.retain(|attribute| attribute.name != name);
        let integer = Some(value as i64);
        self.attributes.push(Attribute { name: name.into(), integer, kind: INT, ..Attribute::default() });
    }
}

impl Tensor {
    /// The values of a tensor of floats, whichever way the file stores them.
    pub fn floats(&self) -> Vec<f32> {
        match &self.raw {
            Some(raw) => raw.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            None => self.listed_floats.clone(),
        }
    }
}

impl Port {
    /// An input or output of floats. `None` leaves a side free.
    pub fn new(name: &str, shape: &[Option<usize>]) -> Self {
        let sides = shape.iter().map(|side| Side { length: side.map(|length| length as i64) }).collect();
        let tensor = TensorType { element: FLOAT, shape: Some(PortShape { sides }) };
        Self { name: name.into(), kind: PortType { tensor } }
    }
}

/// A type that a constant can hold.
pub trait Element: bytemuck::NoUninit {
    /// ONNX's number for the type.
    const CODE: i32;
}

impl Element for f32 {
    const CODE: i32 = FLOAT;
}
impl Element for u8 {
    const CODE: i32 = UINT8;
}
impl Element for i8 {
    const CODE: i32 = INT8;
}
impl Element for i32 {
    const CODE: i32 = INT32;
}
impl Element for i64 {
    const CODE: i32 = INT64;
}
