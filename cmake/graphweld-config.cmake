# Gives graphweld::runtime and, unless only the runtime was built, graphweld::compiler.
include(${CMAKE_CURRENT_LIST_DIR}/graphweld-targets.cmake)

foreach(graphweld_component IN LISTS graphweld_FIND_COMPONENTS)
  if(TARGET graphweld::${graphweld_component})
    set(graphweld_${graphweld_component}_FOUND TRUE)
  elseif(graphweld_FIND_REQUIRED_${graphweld_component})
    set(graphweld_FOUND FALSE)
    set(graphweld_NOT_FOUND_MESSAGE "This installation has no component '${graphweld_component}'.")
  endif()
endforeach()
