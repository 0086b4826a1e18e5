#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// What a known name says of its column. A name may have several roles. docs/files.md lists them all.
enum class Role { text, first_text, second_text, label, source, target, id };

std::span<const std::string_view> known_names(Role role);

/// Trimmed, in lower case, and with underscores for spaces and hyphens: the form in which names are compared.
std::string fold_name(std::string_view name);

bool has_role(std::string_view name, Role role);
bool is_known_name(std::string_view name);

/// The words of `customer_note`, `PostBody` or "Ticket ID", in lower case.
std::vector<std::string> words_of_name(std::string_view name);

// These go by a name's last word. They give no column a role: they keep it from one, or show a row to be a header.

/// `ticket_id`, `PhraseId`, "Order no".
bool is_id_name(std::string_view name);
/// Who, where or when: `user`, `City`, `created_at`.
bool is_metadata_name(std::string_view name);
/// A text that tasks often need beside another: `context`, `instruction`, `subject`, `customer_note`.
bool is_context_name(std::string_view name);

/// The indices in `names` of the columns that `flag` lists in `given`: names or numbers from 1, parted by commas, or
/// one name that holds commas. Each comes once. Throws an InputError that lists the columns of `file`.
std::vector<size_t> find_columns(std::span<const std::string> names, const std::string& given, std::string_view flag,
                                 const std::string& file);

}  // namespace lockstep
