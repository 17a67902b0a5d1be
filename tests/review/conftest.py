import pytest

from tests.review.browsing import LAPTOP, chromium


# Not per session: while Playwright runs, no other test in the thread can start an event loop.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def tabs(browser):
    """Opens tabs of one profile. A script error, a policy violation or an outside request fails."""
    complaints, requests = [], []

    def open_tab(url):
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda m: "Security Policy" in m.text and complaints.append(m.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        return page

    open_tab.requests = requests
    with browser.new_context(viewport=LAPTOP) as context:
        context.on("request", lambda request: requests.append(request.url))
        yield open_tab
    assert complaints == []
    assert all(url.removeprefix("blob:").startswith("http://127.0.0.1:") for url in requests)
