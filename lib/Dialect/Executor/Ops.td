include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Executor_Dialect : Dialect {
  let name = "tf_executor";
  let summary = "Dataflow graphs, whose nodes run in any order that their edges allow";
  let cppNamespace = "::statelift::executor";
  let useDefaultTypePrinterParser = 1;
}

def Control : TypeDef<Executor_Dialect, "Control"> {
  let summary = "control edge";
  let mnemonic = "control";
}

def Token : TypeDef<Executor_Dialect, "Token"> {
  let summary = "link between the two halves of a NextIteration";
  let mnemonic = "token";
}

class Executor_Op<string name, list<Trait> traits = []> : Op<Executor_Dialect, name, traits>;

def Executor_GraphOp
    : Executor_Op<"graph", [SingleBlockImplicitTerminator<"FetchOp">, NoRegionArguments]> {
  let summary = "Runs the nodes that have a path to its fetch";
  let results = (outs Variadic<AnyType>:$output);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{ FetchOp getFetch(); }];
}

class Executor_Terminator<string name, string parent>
    : Executor_Op<name, [Terminator, HasParent<parent>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), "build($_builder, $_state, ::mlir::ValueRange());">];
  let assemblyFormat = "($values^ `:` type($values))? attr-dict";
}

def Executor_FetchOp : Executor_Terminator<"fetch", "GraphOp"> {
  let summary = "The graph's results, then the control edges that it waits for";
}

def Executor_YieldOp : Executor_Terminator<"yield", "IslandOp">;

class Executor_Node<string name, list<Trait> traits = []>
    : Executor_Op<name, traits # [HasParent<"GraphOp">]>;

def Executor_IslandOp
    : Executor_Node<"island", [SingleBlockImplicitTerminator<"YieldOp">, NoRegionArguments]> {
  let summary = "A node whose ops run in order";
  let arguments = (ins Variadic<Control>:$controlInputs);
  let results = (outs Variadic<AnyType>:$outputs, Control:$control);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The island's only op, if it yields exactly that op's results.
    Operation *getWrapped();
  }];
}

// The nodes of TensorFlow 1's control flow. Control edges are the last operands
// of each.

def Executor_SwitchOp : Executor_Node<"Switch"> {
  let arguments = (ins AnyTensor:$data, AnyTensor:$predicate, Variadic<Control>:$controlInputs);
  let results = (outs AnyTensor:$falseOutput, AnyTensor:$trueOutput, Control:$control);
  let hasCustomAssemblyFormat = 1;
}

def Executor_SwitchNOp : Executor_Node<"_SwitchN"> {
  let arguments = (ins AnyTensor:$data, AnyTensor:$index, Variadic<Control>:$controlInputs);
  let results = (outs Variadic<AnyTensor>:$outputs, Control:$control);
  let hasCustomAssemblyFormat = 1;
}

def Executor_MergeOp : Executor_Node<"Merge"> {
  let arguments = (ins Variadic<AnyType>:$inputs);
  let results = (outs AnyTensor:$output, AnyTensor:$value_index, Control:$control);
  let hasCustomAssemblyFormat = 1;
}

class Executor_ForwardingNode<string name>
    : Executor_Node<name, [AllTypesMatch<["data", "output"]>]> {
  let arguments = (ins AnyTensor:$data, Variadic<Control>:$controlInputs);
  let results = (outs AnyTensor:$output, Control:$control);
  let assemblyFormat = "$data (`,` $controlInputs^)? `:` type($data) attr-dict";
}

def Executor_ExitOp : Executor_ForwardingNode<"Exit">;
def Executor_LoopCondOp : Executor_ForwardingNode<"LoopCond">;

def Executor_EnterOp : Executor_ForwardingNode<"Enter"> {
  let arguments = (ins AnyTensor:$data, Variadic<Control>:$controlInputs, StrAttr:$frame_name,
                       UnitAttr:$is_constant, OptionalAttr<I64Attr>:$parallel_iterations);
  let assemblyFormat = [{
    $data (`,` $controlInputs^)? `frame` $frame_name
    (`parallel_iterations` $parallel_iterations^)? (`constant` $is_constant^)?
    `:` type($data) attr-dict
  }];
}

def Executor_NextIterationSourceOp : Executor_Node<"NextIteration.Source"> {
  let results = (outs AnyTensor:$output, Token:$token, Control:$control);
  let assemblyFormat = "`:` type($output) attr-dict";
}

def Executor_NextIterationSinkOp : Executor_Node<"NextIteration.Sink"> {
  let arguments = (ins Token:$token, AnyTensor:$data, Variadic<Control>:$controlInputs);
  let assemblyFormat = "`[` $token `]` $data (`,` $controlInputs^)? `:` type($data) attr-dict";
}

def Executor_ControlTriggerOp : Executor_Node<"ControlTrigger"> {
  let arguments = (ins Variadic<Control>:$controlInputs);
  let results = (outs Control:$control);
  let assemblyFormat = "$controlInputs attr-dict";
}
