configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

include(GoogleTest.cmake)
include(Arm.cmake)
add_subdirectory(Fuzz)
add_subdirectory(Lint)
