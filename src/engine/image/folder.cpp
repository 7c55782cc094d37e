#include "image/folder.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "image/files.h"

namespace minnow::image {
namespace {

namespace fs = std::filesystem;

bool is_among(std::string text, std::initializer_list<const char*> lower_case) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return std::find(lower_case.begin(), lower_case.end(), text) != lower_case.end();
}

bool is_clutter(const std::string& name) {
  return name[0] == '.' || is_among(name, {"__macosx", "thumbs.db", "desktop.ini", "@eadir"});
}

bool is_image(const fs::path& path) {
  return is_among(path.extension().string(),
                  {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"}) ||
         has_image_content(path.string());
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!is_clutter(entry->path().filename().string())) entries.push_back(*entry);
  }
  if (error) {
    throw Error(ErrorKind::file,
                "Can't list the folder '" + folder.string() + "'.\n" + error.message() + ".");
  }
  return entries;
}

struct Walk {
  bool follows_links;
  std::vector<fs::path> above = {};
  std::map<std::string, std::vector<std::string>> found = {};  // by folder

  void enter(const fs::path& folder) {
    std::error_code ignored;
    const auto is_this = [&](const fs::path& other) {
      return fs::equivalent(folder, other, ignored);
    };
    if (follows_links && std::any_of(above.begin(), above.end(), is_this)) return;
    above.push_back(folder);
    for (const fs::directory_entry& entry : entries_of(folder)) {
      if (!entry.is_directory(ignored)) {
        if (is_image(entry.path()))
          found[folder.generic_string()].push_back(entry.path().generic_string());
      } else if (follows_links || !entry.is_symlink(ignored)) {
        enter(entry.path());
      }
    }
    above.pop_back();
  }
};

}  // namespace

std::vector<std::string> list_subfolders(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (entry.is_directory(ignored)) names.push_back(entry.path().filename().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::vector<std::string> list_images(const std::string& folder, bool follows_links) {
  Walk walk{follows_links};
  walk.enter(folder);
  std::vector<std::string> paths;
  for (auto& [name, files] : walk.found) {
    std::sort(files.begin(), files.end());
    paths.insert(paths.end(), files.begin(), files.end());
  }
  return paths;
}

}  // namespace minnow::image
