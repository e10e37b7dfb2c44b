// The message queue, and the guard that keeps exceptions from crossing into the host.
#ifndef MXNET_LIB_API_IMPL_ERRORS_H_
#define MXNET_LIB_API_IMPL_ERRORS_H_

#include <atomic>
#include <mutex>

#include "../errors.h"

namespace opsmith {
namespace internal {

// Joins anything printable. It stands in for std::to_string too, whose table of digits is a GNU-unique
// symbol: one that all libraries in the process would share, and that stops a library from being unloaded.
template <typename... Parts>
PRIVATE_SYMBOL std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  const bool written[] = {(text << parts, true)...};  // C++11 has no fold expressions.
  static_cast<void>(written);
  return text.str();
}

// "a, b, c"
OPSMITH_LOCAL std::string commaList(const std::vector<std::string>& items) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text.append(i > 0 ? ", " : "").append(items[i]);
  return text;
}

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

// Queues the exception that is being handled.
OPSMITH_LOCAL void reportException() {
  try {
    throw;
  } catch (const std::exception& error) {
    MessageRing::get().add() << error.what();
  } catch (const std::string& text) {
    MessageRing::get().add() << text;
  } catch (const char* text) {
    MessageRing::get().add() << text;
  } catch (...) {
    MessageRing::get().add() << "the library threw something that is not a std::exception";
  }
}

// Runs the body of an entry point, and gives the ABI's 1 for success or 0 for failure.
template <typename Body>
PRIVATE_SYMBOL int guarded(const Body& body) {
  try {
    return body() ? 1 : 0;
  } catch (...) {
    reportException();
    return 0;
  }
}

}  // namespace internal
}  // namespace opsmith

namespace mxnet {
namespace ext {
inline namespace opsmith_abi11 {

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

}  // namespace opsmith_abi11
}  // namespace ext
}  // namespace mxnet

#endif  // MXNET_LIB_API_IMPL_ERRORS_H_
