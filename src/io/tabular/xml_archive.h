#pragma once

#include <pugixml.hpp>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// A zip archive of XML parts, as an .xlsx file is. All that is read from one may unpack to 32 MiB plus 200 times the
/// archive's size, and to 1 GiB at the most. Every fault is an InputError that starts with `name`.
class XmlArchive {
 public:
  XmlArchive(const std::filesystem::path& path, std::string name);

  bool has(const std::string& part) const;
  pugi::xml_document read(const std::string& part);
  [[noreturn]] void reject_damaged(std::string_view reason) const;

 private:
  std::string name_;
  std::shared_ptr<void> zip_;
  int64_t limit_;
  int64_t unpacked_ = 0;
};

// These go by local names, since each writer chooses its own prefixes for namespaces.
std::vector<pugi::xml_node> xml_children(pugi::xml_node parent, std::string_view name);
/// Null if there is none.
pugi::xml_node xml_child(pugi::xml_node parent, std::string_view name);
/// Empty if there is none.
std::string_view xml_attribute(pugi::xml_node node, std::string_view name);

}  // namespace lockstep
