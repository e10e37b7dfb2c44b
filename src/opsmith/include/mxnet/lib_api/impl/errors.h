// The message queue, and the guard that keeps exceptions from crossing into the host.
#pragma once

#include <atomic>
#include <mutex>

#include "../common/text.h"
#include "../errors.h"

namespace opsmith {
namespace internal {

using common::concat;
using common::join;

// One message. The host may read it while another thread still writes, so each access takes the lock.
class PRIVATE_SYMBOL Message : private std::streambuf {
 public:
  Message() { static_cast<std::ios&>(stream_).rdbuf(this); }

  std::stringstream& restart() {
    std::lock_guard<std::mutex> lock(mutex_);
    text_.clear();
    stream_.clear();
    stream_.copyfmt(std::ios(nullptr));
    return stream_;
  }

  const std::string* read() {
    std::lock_guard<std::mutex> lock(mutex_);
    if (snapshot_ != text_) snapshot_ = text_;
    return &snapshot_;
  }

 private:
  std::streamsize xsputn(const char* characters, std::streamsize count) override {
    std::lock_guard<std::mutex> lock(mutex_);
    text_.append(characters, static_cast<size_t>(count));
    return count;
  }

  int overflow(int code) override {
    const char character = static_cast<char>(code);
    if (code != traits_type::eof()) xsputn(&character, 1);
    return traits_type::not_eof(code);
  }

  std::mutex mutex_;
  std::stringstream stream_;
  std::string text_;
  std::string snapshot_;
};

// The ABI cannot clear the queue, so it is a ring: a program that fails again and again does not grow.
class PRIVATE_SYMBOL MessageRing {
 public:
  static MessageRing& get() {
    static MessageRing* const ring = new MessageRing;
    return *ring;
  }

  std::stringstream& add() {
    std::lock_guard<std::mutex> lock(mutex_);
    Message*& slot = slots_[count_ % kCapacity];
    if (!slot) slot = new Message;
    ++count_;
    return slot->restart();
  }

  int size() const { return count_; }  // Asked at every call, so it takes no lock.

  const std::string* read(int index) {
    std::lock_guard<std::mutex> lock(mutex_);
    const bool kept = index >= 0 && index < count_ && count_ - index <= kCapacity;
    return kept ? slots_[index % kCapacity]->read() : &forgotten_;
  }

 private:
  enum { kCapacity = 1024 };
  std::mutex mutex_;
  Message* slots_[kCapacity] = {};
  std::atomic<int> count_{0};
  std::string forgotten_;
};

// Runs the body of an entry point, and gives the ABI's 1 for success or 0 for failure.
template <typename Body>
PRIVATE_SYMBOL int guarded(const Body& body) {
  try {
    return body() ? 1 : 0;
  } catch (...) {
    MessageRing::get().add() << common::thrownText("the library");
    return 0;
  }
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {

OPSMITH_LOCAL MXerrorMsgs* MXerrorMsgs::get() {
  static MXerrorMsgs queue;
  return &queue;
}

OPSMITH_LOCAL std::stringstream& MXerrorMsgs::add(const char* file, int line) {
  std::stringstream& stream = opsmith::internal::MessageRing::get().add();
  stream << file << '[' << line << "]: ";
  return stream;
}

OPSMITH_LOCAL int MXerrorMsgs::size() { return opsmith::internal::MessageRing::get().size(); }

OPSMITH_LOCAL const std::string* MXerrorMsgs::get(int index) {
  return opsmith::internal::MessageRing::get().read(index);
}

}  // namespace ext
}  // namespace mxnet
