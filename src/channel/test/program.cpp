#include "channel/test/program.h"

#include <algorithm>
#include <random>

namespace belay::channel::sim {
namespace {

constexpr std::uint64_t kForeground = 4;
constexpr std::uint64_t kBackground = 8;

}  // namespace

Plan::Plan(std::uint64_t seed, int ranks) {
  std::minstd_rand random(seed + 1);
  const bool in_a_chain = seed % 3 == 0;  // so that news travels far from the event that caused it
  constexpr std::size_t kWords[] = {1, 1, 2, 9, 9, 140, 300, 400};
  for (int round = 0; round < rounds; ++round) {
    for (int count = 2 * ranks; count > 0; --count) {
      const int from = static_cast<int>(random() % ranks);
      const int to = static_cast<int>(in_a_chain ? std::min<int>(from + random() % 2, ranks - 1) : random() % ranks);
      messages.push_back({round, from, count == 1 && in_a_chain ? 0 : to, 8 * kWords[random() % std::size(kWords)],
                          random() % 4 == 0, random() % 4 == 0});
    }
  }
}

void Program::begin_round(std::uint64_t noise) {
  in_round_ = true;
  outgoing_.clear();
  for (std::size_t index = 0; index < plan_.messages.size(); ++index) {
    const Plan::Message& message = plan_.messages[index];
    if (message.round != round_) continue;
    if (message.to == rank_)
      message.background ? background_due_.push_back(index) : foreground_due_.push_back(message.from);
    if (message.from != rank_) continue;

    Outgoing& out = *outgoing_.emplace_back(std::make_unique<Outgoing>());
    out.words.resize(message.bytes / 8);
    for (std::size_t at = 0; at < out.words.size(); ++at) out.words[at] = state_ + at + noise;
    out.words[0] = out.words[0] << 16 | index;
    sent[index] += digest_of(0, {}, reinterpret_cast<std::byte*>(out.words.data()), message.bytes);
    out.send.buffer = Buffer::of(out.words.data(), message.bytes);
    out.send.envelope = message.background ? Envelope{kBackground, static_cast<int>(index), rank_}
                                           : Envelope{kForeground, round_, rank_};
    out.send.peer = message.to;
    out.send.synchronous = message.synchronous;
    out.started = !message.background;
    if (message.background) {
      out.send.numbered = true;
      out.send.number = endpoint.reserve_numbers(message.to, 1);
    } else if (!message.synchronous && endpoint.send_now(message.to, out.send.envelope, out.send.buffer)) {
      out.send.done = true;
    } else {
      endpoint.start(out.send);
    }
  }
}

template <class Find, class Possible>
std::optional<std::uint64_t> Program::test(Choice kind, Find&& find, Possible&& possible) {
  using Is = Events::Attempt::Is;
  if (!endpoint.events()) return find();
  const Events::Attempt attempt = endpoint.events()->attempt(kind, true, true, find, possible);
  if (attempt.is == Is::diverged) endpoint.diverge("another call");
  if (attempt.is == Is::missed) absorb(1);
  return attempt.is == Is::chosen ? std::optional(attempt.value) : std::nullopt;
}

void Program::post(int source, bool background) {
  receive_.buffer = Buffer::of(inbox_.data(), sizeof inbox_);
  receive_.envelope = background ? Envelope{kBackground, static_cast<int>(background_due_.back()), source}
                                 : Envelope{kForeground, round_, source};
  receive_.visible = true;
  posted_ = true;
  endpoint.start(receive_);
}

void Program::receive_next() {
  const bool background = foreground_due_.empty();
  if (!posted_) {
    if (background) return post(plan_.messages[background_due_.back()].from, true);
    if (rank_ % 3 == 1) {  // such a rank makes no events of its own, but passes on what others' decide
      way_ = Way::wait;
      return post(foreground_due_.back(), false);
    }
    if (way_ != Way::probe) return post(kAnySource, false);
    const auto peek = [&](std::uint64_t source) {
      return endpoint.peek({kForeground, round_, static_cast<int>(source)});
    };
    const auto any = [&] {
      return peek(kAnySource) ? std::optional<std::uint64_t>(peek(kAnySource)->envelope.source) : std::nullopt;
    };
    if (const auto source = test(Choice::probe, any, peek)) post(static_cast<int>(*source), false);
    return;
  }
  if (way_ == Way::cancel) {
    way_ = Way::wait;
    return endpoint.cancel(receive_);
  }
  const auto done = [&] { return receive_.done ? std::optional<std::uint64_t>(0) : std::nullopt; };
  if (!(way_ == Way::test ? test(Choice::test, done, [&](std::uint64_t) { return receive_.done; }) : done())) return;

  posted_ = false;
  absorb(receive_.cancelled ? 2 : inbox_[0]);
  way_ = static_cast<Way>(state_ >> 62);
  if (receive_.cancelled) return;
  received[inbox_[0] & 0xffff] += digest_of(0, {}, reinterpret_cast<std::byte*>(inbox_.data()), receive_.message_bytes);
  background ? background_due_.pop_back() : foreground_due_.pop_back();
}

void Program::step(std::uint64_t chance, std::uint64_t noise) {
  if (finished()) return;
  if (!in_round_) return begin_round(noise);
  if (!outgoing_.empty()) {
    Outgoing& out = *outgoing_[chance % outgoing_.size()];
    if (!std::exchange(out.started, true)) return endpoint.start(out.send);
  }
  if (!foreground_due_.empty() || !background_due_.empty()) return receive_next();
  if (!std::ranges::all_of(outgoing_, [](const auto& out) { return out->send.done; })) return;
  in_round_ = false;
  ++round_;
}

}  // namespace belay::channel::sim
