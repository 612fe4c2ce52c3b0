// The operators, functions and constants that a formula can name.
#pragma once

#include "model/formula/arithmetic.hpp"

namespace headrace::detail::model::formula {

// `name` is as in `SyntaxNode`. Throws `Mistake`.
Quantity call_function(const std::string& name, const std::vector<Quantity>& arguments);

// In the draft of `any`. Empty if there is no constant of that name.
std::optional<Quantity> constant_named(std::string_view name, Scalar any);
std::vector<std::string> constant_names();

}  // namespace headrace::detail::model::formula
