#pragma once

#include <concepts>
#include <memory>
#include <utility>

namespace statelift {

template <typename Signature>
class FunctionRef;

/// A reference to a callable, which must outlive it. It is llvm::function_ref
/// for the layers that do without LLVM.
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
public:
  FunctionRef() = default;

  template <std::invocable<Arguments...> Callable>
  FunctionRef(const Callable &callable)
      : callable(std::addressof(callable)),
        invoke([](const void *erased, Arguments... arguments) -> Result {
          return (*static_cast<const Callable *>(erased))(
              std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return invoke(callable, std::forward<Arguments>(arguments)...);
  }

private:
  const void *callable = nullptr;
  Result (*invoke)(const void *, Arguments...) = nullptr;
};

} // namespace statelift
