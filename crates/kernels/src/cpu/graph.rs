//! Runs a kernel on Flex tensors and, when they are tracked, adds it to Burn's autodiff graph as one node.

use super::matrix::{Matrix, View};
use burn::{
    Tensor,
    backend::{
        Autodiff, BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind, Flex, TensorMetadata,
        autodiff::{
            checkpoint::{base::Checkpointer, strategy::NoCheckpointing},
            grads::Gradients,
            ops::{Backward, Ops},
        },
        tensor::FloatTensor,
    },
    tensor::{DType, Shape, TensorData},
};

/// Burn fixes a node's number of parents at compile time; unused places repeat the first input.
const MAX_INPUTS: usize = 16;

/// Takes the output's gradient to the gradient of each input, in the inputs' order.
pub type Pullback = Box<dyn FnOnce(View<f32>) -> Vec<Matrix<f32>> + Send>;

/// A contiguous f32 tensor on Flex, apart from any graph.
#[derive(Clone)]
pub struct Values(FloatTensor<Flex>);

impl Values {
    /// `None` unless the tensor is f32 on Flex. Nothing is copied if it is contiguous.
    pub fn of<const D: usize>(tensor: &Tensor<D>) -> Option<Self> {
        let primitive = tensor.clone().inner().try_into_primitive::<Flex>().ok()?;
        (primitive.dtype() == DType::F32).then(|| Self::contiguous(primitive))
    }

    /// The values of an operand that has to match weights prepared for the kernels.
    pub fn expect<const D: usize>(tensor: &Tensor<D>) -> Self {
        Self::of(tensor).expect("weights prepared on Flex take f32 inputs on Flex")
    }

    fn contiguous(tensor: FloatTensor<Flex>) -> Self {
        Self(if tensor.as_slice::<f32>().is_some() { tensor } else { tensor.to_contiguous() })
    }

    pub fn slice(&self) -> &[f32] {
        self.0.as_slice().expect("checked to be contiguous f32")
    }

    pub fn view(&self) -> View<'_, f32> {
        let [rows, cols] = self.0.shape().dims();
        View::new(self.slice(), rows, cols)
    }
}

fn into_flex(matrix: Matrix<f32>, shape: Shape) -> FloatTensor<Flex> {
    FloatTensor::<Flex>::from_data(TensorData::from_bytes(matrix.into_scratch().into_bytes(), shape, DType::F32))
}

/// The tensors that an operation's gradients go to.
#[derive(Default)]
pub struct Inputs(Vec<DispatchTensor>);

impl Inputs {
    #[must_use]
    pub fn and<const D: usize>(mut self, tensor: &Tensor<D>) -> Self {
        self.0.push(tensor.clone().into_dispatch());
        self
    }

    /// Runs `kernel`, telling it whether to return a pullback.
    pub fn run(self, kernel: impl FnOnce(bool) -> (Matrix<f32>, Option<Pullback>)) -> Tensor<2> {
        let context = self.0.iter().fold(DispatchAutodiffContext::Disabled, |all, input| all.merge(input.autodiff));
        let (output, pullback) = kernel(context != DispatchAutodiffContext::Disabled);
        let shape = Shape::new([output.rows, output.cols]);
        let output = into_flex(output, shape);
        let Some(pullback) = pullback else { return Tensor::from_primitive::<Flex>(output) };

        assert!(self.0.len() <= MAX_INPUTS);
        let inputs: Vec<_> = self.0.into_iter().map(|input| graph_tensor(input.kind)).collect();
        let node = Node { pullback, shapes: inputs.iter().map(|input| input.primitive().shape()).collect() };
        let parents = std::array::from_fn(|index| inputs.get(index).unwrap_or(&inputs[0]).node());
        let output = node.prepare::<NoCheckpointing>(parents).compute_bound().stateless(output);
        let kind = DispatchTensorKind::Autodiff(Box::new(DispatchTensorKind::Flex(BackendTensor::Autodiff(output))));
        Tensor::from_dispatch(DispatchTensor { kind, autodiff: context })
    }
}

/// A tensor outside the graph joins it as a constant.
fn graph_tensor(kind: DispatchTensorKind) -> FloatTensor<Autodiff<Flex>> {
    match kind {
        DispatchTensorKind::Autodiff(inner) => graph_tensor(*inner),
        DispatchTensorKind::Flex(BackendTensor::Autodiff(tensor)) => tensor,
        DispatchTensorKind::Flex(BackendTensor::Float(tensor)) => FloatTensor::<Autodiff<Flex>>::new(tensor),
        _ => panic!("a tuned kernel takes float tensors on Flex"),
    }
}

struct Node {
    pullback: Pullback,
    shapes: Vec<Shape>,
}

impl std::fmt::Debug for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "fused operation on {:?}", self.shapes)
    }
}

impl Backward<Flex, MAX_INPUTS> for Node {
    type State = ();

    fn backward(self, ops: Ops<(), MAX_INPUTS>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let results = (self.pullback)(Values::contiguous(gradients.consume::<Flex>(&ops.node)).view());
        assert_eq!(results.len(), self.shapes.len());
        for ((parent, result), shape) in ops.parents.into_iter().zip(results).zip(self.shapes) {
            if let Some(parent) = parent {
                gradients.register::<Flex>(parent.id, into_flex(result, shape));
            }
        }
    }
}
