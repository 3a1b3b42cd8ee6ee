"""Build HTML and SVG as a tree, so that any text stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from PIL import Image

Content = Element | str


def tag(name: str, *content: Content, **attributes: object) -> Element:
    """`class_` is class, and `font_size` is font-size."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): str(value) for key, value in attributes.items()})
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + item
        else:
            element.text = (element.text or "") + item
    return element


def table(columns: Sequence[str], rows: Iterable[Sequence[Content]]) -> Element:
    head = tag("thead", tag("tr", *(tag("th", column) for column in columns)))
    return tag("table", head, tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows)))


def bullets(items: Iterable[Content]) -> Element:
    return tag("ul", *(tag("li", item) for item in items))


def picture(image: Image.Image, description: str, **attributes: object) -> Element:
    stream = io.BytesIO()
    image.save(stream, "PNG", compress_level=3)
    source = "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()
    return tag("img", src=source, alt=description, **attributes)
