slicerMacroBuildScriptedModule(
  NAME CornealNerveSeg
  SCRIPTS
    CornealNerveSeg.py
    CornealNerveSegLib/__init__.py
    CornealNerveSegLib/frame_nodes.py
    CornealNerveSegLib/logic.py
    CornealNerveSegLib/panel.py
    CornealNerveSegLib/review_panel.py
    CornealNerveSegLib/run_panel.py
  RESOURCES
    Resources/Icons/CornealNerveSeg.png
    Resources/UI/CornealNerveSeg.ui
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT CornealNerveSeg.py)
endif()
