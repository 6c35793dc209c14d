#include "mpi/attr/attributes.h"

#include <vector>

#include "mpi/attr/keyval_offset.h"
#include "mpi/core/error.h"
#include "mpi/core/gate.h"

namespace belay::mpi {

// It lives, and keeps its number, until the program has freed it and no attribute uses it.
class Keyval {
 public:
  Keyval(Kind kind, Callback copy, Callback destroy, void* state)
      : kind(kind), copy(copy), destroy(destroy), state(state) {
    if (!table_) table_ = new Table;
    if (table_->spare_numbers.empty()) {
      table_->spare_numbers.push_back(kFirstNumber + static_cast<int>(table_->keyvals.size()));
      table_->keyvals.emplace_back();
    }
    number = table_->spare_numbers.back();
    table_->spare_numbers.pop_back();
    table_->keyvals[number - kFirstNumber] = this;
  }
  Keyval(const Keyval&) = delete;

  static Keyval& from(int number, Kind kind) {
    if (number == MPI_KEYVAL_INVALID) error(MPI_ERR_KEYVAL, "the key is MPI_KEYVAL_INVALID");
    if (number >= MPI_TAG_UB && number <= MPI_WIN_MODEL)
      error(MPI_ERR_KEYVAL, "a predefined key can only be read, and only from its own kind of object");
    const std::size_t index = static_cast<std::size_t>(number) - kFirstNumber;
    Keyval* keyval = table_ && index < table_->keyvals.size() ? table_->keyvals[index] : nullptr;
    if (!keyval) error(MPI_ERR_KEYVAL, "{} is not a key, or it has been freed", number);
    if (keyval->kind != kind) error(MPI_ERR_KEYVAL, "the key was made for another kind of object");
    return *keyval;
  }

  void retain() { ++references_; }
  [[gnu::noinline]] void release() {
    if (--references_ > 0) return;
    table_->keyvals[number - kFirstNumber] = nullptr;
    table_->spare_numbers.push_back(number);
    delete this;
  }
  // Libraries that free a key in its delete function do so once for each object.
  void free() {
    if (!std::exchange(freed_, true)) release();
  }

  const Kind kind;
  const Callback copy;
  const Callback destroy;
  void* const state;
  int number = 0;

 private:
  static constexpr int kFirstNumber = 1024;  // above the predefined keys of the standard ABI and of Open MPI
  struct Table {
    std::vector<Keyval*> keyvals;
    std::vector<int> spare_numbers;
  };
  static inline Table* table_ = nullptr;

  int references_ = 1;
  bool freed_ = false;
};

namespace {

Keyval& keyval_for(CallbackObject owner, int number) {
  switch (owner.kind) {
    case CallbackObject::Kind::kDatatype: return Keyval::from(number, Kind::datatype);
    case CallbackObject::Kind::kWin: return Keyval::from(number, Kind::win);
    default: return Keyval::from(number, Kind::comm);
  }
}

int call_delete_function(CallbackObject owner, const Keyval& keyval, const AttributeValue& value) {
  if (keyval.destroy.is_null()) return MPI_SUCCESS;
  const Outside outside;
  return keyval.destroy.delete_attribute(owner, keyval.number, value, keyval.state);
}

}  // namespace

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"  // its members differ in their access
std::size_t keyval_number_offset() { return offsetof(Keyval, number); }
#pragma GCC diagnostic pop

void create_keyval(Kind kind, Callback copy, Callback destroy, int* keyval, void* state) {
  int& result = required(keyval, "keyval");
  result = (new Keyval(kind, copy, destroy, state))->number;
}

void free_keyval(Kind kind, int* keyval) {
  Keyval::from(required(keyval, "keyval"), kind).free();
  *keyval = MPI_KEYVAL_INVALID;
}

Attributes::~Attributes() {
  for (const Entry& entry : entries_) entry.keyval->release();
}

const Attributes::Entry* Attributes::entry_of(const Keyval& keyval) const {
  for (const Entry& entry : entries_)
    if (entry.keyval == &keyval) return &entry;
  return nullptr;
}

void Attributes::add(Keyval& keyval, AttributeValue value) {
  keyval.retain();
  entries_.push_front({&keyval, value});
}

void Attributes::remove(CallbackObject owner, Keyval& keyval) {
  const Entry* entry = entry_of(keyval);
  if (!entry) return;
  const Ref<Keyval> keep(keyval);
  // A delete function that frees the owner, or deletes this very attribute, must not be called a second time.
  if (!std::exchange(entry->leaving, true)) {
    const int code = call_delete_function(owner, keyval, AttributeValue(entry->value));
    if (code != MPI_SUCCESS) {
      if ((entry = entry_of(keyval))) entry->leaving = false;
      error(code, "an attribute's delete function returned {}", code);
    }
  }
  if (entries_.remove_if([&](const Entry& other) { return other.keyval == &keyval; }) > 0) keyval.release();
}

void Attributes::set(CallbackObject owner, int keyval, AttributeValue value) {
  const Ref<Keyval> key(keyval_for(owner, keyval));
  remove(owner, *key);
  add(*key, value);
}

const AttributeValue* Attributes::find(CallbackObject owner, int keyval) const {
  const Entry* entry = entry_of(keyval_for(owner, keyval));
  return entry ? &entry->value : nullptr;
}

void Attributes::erase(CallbackObject owner, int keyval) { remove(owner, keyval_for(owner, keyval)); }

void Attributes::copy_all(CallbackObject owner, Attributes& copy, CallbackObject copy_owner) const {
  std::vector<Ref<Keyval>> keyvals;
  for (const Entry& entry : entries_) keyvals.emplace_back(entry.keyval);
  for (; !keyvals.empty(); keyvals.pop_back()) {
    Keyval& keyval = *keyvals.back();
    const Entry* entry = entry_of(keyval);
    if (!entry) continue;
    const AttributeValue original = entry->value;
    AttributeValue value;
    bool keep = false;
    int code = MPI_SUCCESS;
    {
      const Outside outside;
      code = keyval.copy.copy_attribute(owner, keyval.number, keyval.state, original, value, keep);
    }
    if (code != MPI_SUCCESS) {
      copy.clear(copy_owner);
      error(code, "an attribute's copy function returned {}", code);
    }
    if (keep) copy.add(keyval, value);
  }
}

void report_attribute(const AttributeValue* found, void* value, int* flag) {
  if (!value) null_argument("attribute_val");
  required(flag, "flag") = found != nullptr;
  if (found) *static_cast<void**>(value) = found->for_c();
}

void report_attribute_fortran(const AttributeValue* found, MPI_Aint* value, int* flag) {
  *flag = found != nullptr;
  if (found) *value = found->for_fortran();
}

}  // namespace belay::mpi
