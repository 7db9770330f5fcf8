"""Finding and working the dashboard's panels and controls."""

from playwright.sync_api import expect

from tests.browser.driving import settle


def panel(page, title):
    """The figure or table whose heading holds `title`, once it is drawn."""
    return page.locator(".panel[data-drawn]").filter(has=page.locator("h3", has_text=title))


def cells(table, first):
    """The row that starts with the cell `first`, by column heading."""
    expect(table.get_by_role("cell", name=first, exact=True)).to_be_visible()
    rows = table.evaluate("t => [...t.querySelectorAll('tr')].map(r => [...r.children].map(c => c.textContent))")
    return dict(zip(rows[0], next(row for row in rows[1:] if row[0] == first), strict=True))


def go_to(page, title):
    page.get_by_test_id("stTopNavLink").filter(has_text=title).first.click()
    settle(page)


def open_tab(page, name):
    page.get_by_role("radio", name=name, exact=True).click()
    settle(page)


def pick(page, label, option):
    box = page.get_by_role("combobox", name=label)
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option, exact=True).click()
    settle(page)


def click_mark(page, mark):
    """Plotly listens on a layer above its marks, and wants a hover before the click."""
    box = mark.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y, steps=3)
    page.locator(".hovertext").first.wait_for()
    page.mouse.click(x, y)
    settle(page)


def saved(page, source, kind):
    """The bytes of the file that a panel's button saves."""
    with page.expect_download() as download:
        source.get_by_role("button", name=kind, exact=True).click()
    assert download.value.suggested_filename.endswith(f".{kind.lower()}")
    return download.value.path().read_bytes()
