"""Whose scan a volume node is."""

import json

import slicer

from slenderseg.io.patients import Patient, patient_from
from slenderseg.scene.volumes import Node

_ATTRIBUTE = "SlenderSeg.Patient"


def patient_in_scene(volume: Node) -> Patient:
    """As we noted it, or else as Slicer's DICOM module filed the volume."""
    if noted := volume.GetAttribute(_ATTRIBUTE):
        return Patient(**json.loads(noted))
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(volume.GetScene())
    item, keys = tree.GetItemByDataNode(volume), ("PatientID", "StudyDate", "PatientBirthDate")
    return (
        patient_from(*(tree.GetAttributeFromItemAncestor(item, f"DICOM.{key}") for key in keys)) if item else Patient()
    )


def note_patient(volume: Node, patient: Patient) -> None:
    if patient != Patient():
        volume.SetAttribute(_ATTRIBUTE, json.dumps(vars(patient)))
