cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(SlenderSeg)

# The project has no public address yet. The extension index needs one: see docs/development.md.
set(SlenderSeg_REPOSITORY "https://example.org/SlenderSeg" CACHE STRING "Where the repository is published")

set(EXTENSION_HOMEPAGE "${SlenderSeg_REPOSITORY}")
set(EXTENSION_CATEGORY "Segmentation")
set(EXTENSION_CONTRIBUTORS "The SlenderSeg developers")
set(EXTENSION_DESCRIPTION "Numbers costal cartilages in CT and plans their harvest; traces corneal nerves. For research.")
set(EXTENSION_ICONURL "${SlenderSeg_REPOSITORY}/raw/main/Resources/SlenderSeg.png")
set(EXTENSION_SCREENSHOTURLS "${SlenderSeg_REPOSITORY}/raw/main/Resources/Screenshots/views.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(Lib/slenderseg)
add_subdirectory(CornealNerveSeg)
add_subdirectory(CostalCartilageSeg)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
