#include "channel/matcher.h"

#include <algorithm>
#include <bit>

namespace belay::channel {
namespace {

Envelope in_shape(Envelope envelope, unsigned shape) {
  if (shape & 1) envelope.source = kAnySource;
  if (shape & 2) envelope.tag = kAnyTag;
  return envelope;
}

template <class T>
std::vector<T*> oldest_first(std::vector<T*> items) {
  std::sort(items.begin(), items.end(), [](const T* a, const T* b) { return a->order < b->order; });
  return items;
}

}  // namespace

void Matcher::withdraw_filed(Receive& receive) {
  --receive_count_;
  --receives_by_shape_[shape_of(receive.envelope)];
  posted_.remove(receive);
}

Receive* Matcher::take_filed_receive(const Envelope& message) {
  for (filed_up_to_ = order_; !unfiled_.empty();) {
    Receive& receive = unfiled_.pop_front();
    ++receives_by_shape_[shape_of(receive.envelope)];
    posted_.push(receive);
  }
  Receive* oldest = nullptr;
  for (unsigned shape = 0; shape < kShapes; ++shape) {
    if (receives_by_shape_[shape] == 0) continue;
    Receive* receive = posted_.front(in_shape(message, shape));
    if (receive && (!oldest || receive->order < oldest->order)) oldest = receive;
  }
  if (oldest) withdraw_filed(*oldest);
  return oldest;
}

Inbound* Matcher::find_among_some(const Envelope& wanted) {
  const unsigned shape = shape_of(wanted);
  if (!(shapes_filed_ >> shape & 1)) {
    for (Inbound* message : messages()) file(*message, shape);
    shapes_filed_ |= 1 << shape;
  }
  const Inbound::Place* place = unexpected_.front(wanted);
  return place ? place->message : nullptr;
}

Inbound* Matcher::find(const Envelope& envelope, int peer, Number number) const {
  const Inbound::Place* place = unexpected_.find(envelope, [&](const Inbound::Place& candidate) {
    return candidate.message->peer == peer && candidate.message->number == number;
  });
  return place ? place->message : nullptr;
}

void Matcher::file(Inbound& message, unsigned shape) {
  Inbound::Place& place = message.places[shape];
  place.key = in_shape(message.envelope, shape);
  place.message = &message;
  unexpected_.push(place);
}

void Matcher::add(Inbound& message) {
  message.order = ++order_;
  for (unsigned shapes = shapes_filed_; shapes != 0; shapes &= shapes - 1) file(message, std::countr_zero(shapes));
}

void Matcher::remove(Inbound& message) {
  for (unsigned shapes = shapes_filed_; shapes != 0; shapes &= shapes - 1) {
    unexpected_.remove(message.places[std::countr_zero(shapes)]);
  }
}

std::vector<Receive*> Matcher::receives() const {
  std::vector<Receive*> all = oldest_first(posted_.items());
  for (Receive& receive : unfiled_) all.push_back(&receive);
  return all;
}

std::vector<Inbound*> Matcher::messages() const {
  std::vector<Inbound*> all;
  for (const Inbound::Place* place : unexpected_.items()) {
    if (shape_of(place->key) == 0) all.push_back(place->message);
  }
  return oldest_first(std::move(all));
}

std::size_t Matcher::message_count() const { return unexpected_.size() / std::popcount(shapes_filed_); }

}  // namespace belay::channel
