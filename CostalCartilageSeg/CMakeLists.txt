slicerMacroBuildScriptedModule(
  NAME CostalCartilageSeg
  SCRIPTS
    CostalCartilageSeg.py
    CostalCartilageSegLib/__init__.py
    CostalCartilageSegLib/case.py
    CostalCartilageSegLib/context.py
    CostalCartilageSegLib/correction_panel.py
    CostalCartilageSegLib/editor_panel.py
    CostalCartilageSegLib/export_panel.py
    CostalCartilageSegLib/folder_panel.py
    CostalCartilageSegLib/harvest.py
    CostalCartilageSegLib/logic.py
    CostalCartilageSegLib/nodes.py
    CostalCartilageSegLib/panel.py
    CostalCartilageSegLib/picture_panel.py
    CostalCartilageSegLib/plan_nodes.py
    CostalCartilageSegLib/plan_panel.py
    CostalCartilageSegLib/review_panel.py
    CostalCartilageSegLib/run_panel.py
  RESOURCES
    Resources/Icons/CostalCartilageSeg.png
    Resources/UI/CostalCartilageSeg.ui
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT CostalCartilageSeg.py)
endif()
