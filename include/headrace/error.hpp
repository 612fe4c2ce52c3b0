// The exceptions that setting a run up, changing it and stopping it throw.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace headrace {

// Thrown when a run cannot start or has failed. The message is one line.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A setting or an input file is at fault. The message names the node, the value and the cure.
class InputError : public Error {
 public:
  using Error::Error;
  InputError(const std::string& message, std::string node, std::string setting)
      : Error(message),
        place_(std::make_shared<Place>(Place{std::move(node), std::move(setting)})) {}

  // The name of the node or connection, and of the first setting that the message is about. Each is
  // empty where there is none.
  std::string node() const { return place_ ? place_->node : ""; }
  std::string setting() const { return place_ ? place_->setting : ""; }

 private:
  struct Place {
    std::string node;
    std::string setting;
  };

  std::shared_ptr<const Place> place_;  // shared, since copying an exception must not throw
};

}  // namespace headrace
