#pragma once

namespace belay::snapshot::rollback {

// A reference to a function object. It has no destructor, so a thread may be cancelled in a frame that holds one.
template <class Result, class... Args>
class Borrowed {
 public:
  template <class Function>
  Borrowed(const Function& function)  // NOLINT(google-explicit-constructor)
      : function_(&function), call_([](const void* erased, Args... arguments) -> Result {
          return (*static_cast<const Function*>(erased))(arguments...);
        }) {}

  Result operator()(Args... arguments) const { return call_(function_, arguments...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Args...);
};

}  // namespace belay::snapshot::rollback
