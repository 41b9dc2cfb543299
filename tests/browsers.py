"""Chromium and Firefox, driven through WebDriver. Each starts once in a test process, and is skipped where absent."""

import atexit
import functools
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from axe_selenium_python import Axe
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

DESKTOP, PHONE, HEIGHT = 1280, 375, 720
_PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
in_each_browser = pytest.mark.parametrize(
    "browser",
    [
        pytest.param(name, marks=pytest.mark.skipif(not all(map(shutil.which, needed)), reason=f"needs {needed}"))
        for name, needed in _PROGRAMS.items()
    ],
)


class Tab:
    """Elements are named by CSS selectors. `driver` is Selenium's, for all else."""

    def __init__(self, browser):
        program, server = map(shutil.which, _PROGRAMS[browser])
        self.browser, self.faults, self.downloads = browser, [], Path(tempfile.mkdtemp())
        options = webdriver.ChromeOptions() if browser == "chromium" else webdriver.FirefoxOptions()
        options.binary_location, options.enable_bidi = program, True
        options.add_argument("--headless")
        if browser == "chromium":
            options.add_argument("--no-sandbox")  # CI runs as root
            options.add_argument("--disable-dev-shm-usage")
            options.add_experimental_option("prefs", {"download.default_directory": str(self.downloads)})
            self.driver = webdriver.Chrome(options, webdriver.ChromeService(server))
        else:
            options.set_preference("browser.download.folderList", 2)
            options.set_preference("browser.download.dir", str(self.downloads))
            options.set_preference("browser.download.alwaysOpenPanel", False)
            service = webdriver.FirefoxService(server, service_args=["--allow-system-access"])  # for `set_dark`
            self.driver = webdriver.Firefox(options, service)
        atexit.register(shutil.rmtree, self.downloads)
        atexit.register(self.driver.quit)
        self.driver.script.add_javascript_error_handler(self.faults.append)
        self.driver.script.add_console_message_handler(self.faults.append)
        self.driver.browsing_context.add_event_handler("user_prompt_opened", self.faults.append)

    def resize(self, width):
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, {"width": width, "height": HEIGHT})

    def set_dark(self, dark):
        if self.browser == "chromium":
            scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
            self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
        else:
            with self.driver.context("chrome"):
                self.js(f"Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', {1 - dark})")
        self.wait(lambda: self.js("matchMedia('(prefers-color-scheme: dark)').matches") == dark)

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait(self, condition):
        return WebDriverWait(self.driver, 60, 0.05).until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        """The first match, once there is one."""
        return self.wait(lambda: self.all(selector))[0]

    def texts(self, selector):
        """Of the matches that are displayed."""
        displayed = "one => one.checkVisibility() && one.getClientRects().length"  # Chromium needs both for SVG
        found = f"[...document.querySelectorAll(arguments[0])].filter({displayed})"
        return [" ".join(text.split()) for text in self.js(found + ".map(one => one.textContent)", selector)]

    def box(self, selector):
        """`left`, `top`, `right`, `bottom`, `width` and `height`, from the window's corner."""
        return self.js("arguments[0].getBoundingClientRect().toJSON()", self.one(selector))

    def check_page(self):
        """It must fit the width, show every picture, have fetched nothing from elsewhere, and have raised nothing."""
        assert self.js("document.documentElement.scrollWidth <= innerWidth")
        assert self.js("[...document.images].every(image => !image.complete || image.naturalWidth > 0)")
        fetched = self.js("performance.getEntriesByType('resource').map(entry => entry.name)")
        own = ("data:", "file:", self.js("location.origin") + "/")
        assert [address for address in fetched if not address.startswith(own)] == []
        assert not self.faults, "\n".join(map(str, self.faults))

    def check_accessibility(self):
        """axe-core must find no serious or critical fault."""
        (axe := Axe(self.driver)).inject()
        found = axe.run(options={"resultTypes": ["violations"]})["violations"]
        serious = [fault for fault in found if fault["impact"] in ("serious", "critical")]
        assert not serious, [(fault["id"], fault["nodes"][0]["html"][:200]) for fault in serious]


_started = functools.cache(Tab)


@contextmanager
def visit(browser, address, width=DESKTOP, dark=False):
    """Gives a `Tab` at the address, and checks the page that it is left on."""
    tab = _started(browser)
    tab.faults.clear()
    tab.resize(width)
    tab.set_dark(dark)
    tab.driver.get(address)
    yield tab
    tab.check_page()
