// MPI objects and their handles. A handle is an index into one table, cast to the standard ABI's pointer type:
// predefined ones below 4096, the rest from there. So every handle is its own Fortran name, and a stale or mistyped
// one is an MPI error rather than a crash.
//
// The program's handle is one counted reference among others. Freeing gives the number back at once, while pending
// operations keep the object; so handle values follow from the program's calls alone, never from timing.
#pragma once

#include <cstdint>
#include <utility>

namespace belay::mpi {

enum class Kind : std::uint8_t {
  comm,
  datatype,
  errhandler,
  file,
  group,
  info,
  message,
  op,
  request,
  session,
  win,
  tool
};

class Object {
 public:
  explicit Object(Kind kind) : kind_(kind) {}
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  Kind kind() const { return kind_; }
  // The integer value of its handle; 0 while the program has none.
  int name() const { return name_; }
  bool predefined() const { return name_ > 0 && name_ < kFirstUserName; }

  void retain() const { ++references_; }
  void release() const {
    if (--references_ == 0) delete this;
  }

  static constexpr int kFirstUserName = 4096;

 private:
  friend class Handles;
  mutable std::int32_t references_ = 0;
  int name_ = 0;
  std::int32_t copies_ = 0;  // how often the program was given the handle and has yet to free it
  Kind kind_;
};

template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(T* object) : object_(object) {
    if (object_) object_->retain();
  }
  Ref(T& object) : Ref(&object) {}
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Args>
Ref<T> make(Args&&... arguments) {
  return Ref<T>(new T(std::forward<Args>(arguments)...));
}

class Handles {
 public:
  Object* find(std::uintptr_t name, Kind kind) const {
    Object* object = name < size_ ? objects_[name] : nullptr;
    return object && object->kind_ == kind ? object : nullptr;
  }
  Object* find(std::uintptr_t name) const { return name < size_ ? objects_[name] : nullptr; }
  // One past the greatest name in use, for walking all objects.
  std::uintptr_t size() const { return size_; }

  void predefine(Object& object, std::uintptr_t name);
  [[gnu::always_inline]] int publish(Object& object) {
    if (object.name_ != 0) {
      if (!object.predefined()) ++object.copies_;
      return object.name_;
    }
    if (spare_count_ == 0) [[unlikely]]
      grow();
    object.copies_ = 1;
    object.retain();
    const int name = object.name_ = spare_names_[--spare_count_];
    objects_[name] = &object;
    return name;
  }
  [[gnu::always_inline]] void withdraw(Object& object) {
    if (object.name_ < Object::kFirstUserName || --object.copies_ != 0) return;
    objects_[object.name_] = nullptr;
    spare_names_[spare_count_++] = std::exchange(object.name_, 0);
    object.release();
  }

 private:
  void grow();

  Object** objects_ = nullptr;
  int* spare_names_ = nullptr;
  std::uintptr_t size_ = 0;
  std::uintptr_t spare_count_ = 0;
};

inline constinit Handles handles;

// Throws the kind's error class, saying whether the handle is null, freed or of another kind.
[[noreturn, gnu::cold]] void bad_handle(Kind kind, std::uintptr_t name);

// A kind of object derives from this: class Comm : public Handled<Comm, MPI_Comm, Kind::comm>.
template <class T, class Handle, Kind kKind>
class Handled : public Object {
 public:
  Handled() : Object(kKind) {}

  // Null for a null or invalid handle.
  static T* find(Handle handle) {
    return static_cast<T*>(handles.find(reinterpret_cast<std::uintptr_t>(handle), kKind));
  }
  static T& from(Handle handle) {
    T* object = find(handle);
    if (!object) bad_handle(kKind, reinterpret_cast<std::uintptr_t>(handle));
    return *object;
  }

  // The handle that the program knows it by, or 0.
  Handle handle() const { return reinterpret_cast<Handle>(static_cast<std::uintptr_t>(name())); }
  // Gives the program a handle, which keeps the object until a matching withdraw(). Both leave predefined ones alone.
  Handle publish() { return reinterpret_cast<Handle>(static_cast<std::uintptr_t>(handles.publish(*this))); }
  void withdraw() { handles.withdraw(*this); }
  void predefine(Handle handle) { handles.predefine(*this, reinterpret_cast<std::uintptr_t>(handle)); }
};

}  // namespace belay::mpi
