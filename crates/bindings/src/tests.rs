use hearken_project::LoadError;

use super::*;

const DOOR: &str = "
    enum Surface { Wood, SheetMetal }
    bus Doors {}
    soundobject FrontDoor {
        shared float m_fAngle = 0.0; // Degrees from closed
        output event Slammed(Surface surface);
        output event Locked();
        event Knock(integer count, Surface surface) {}
        event Create() {}
    }
    soundobject Hatch { shared Surface surface = Wood; }";

fn create_project(text: &str) -> Project {
    let mut project = Project::new();
    project.embed("a.gaf", text);
    project
}

fn assert_each_occurs_once(code: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert_eq!(code.matches(fragment).count(), 1, "expected one `{fragment}` in:\n{code}");
    }
}

#[test]
fn rust_bindings_declare_each_public_member_once() {
    let expected = [
        "pub enum Surface {",
        "pub struct FrontDoor {",
        "pub fn knock(&self, count: i64, surface: Surface)",
        "pub fn create_(&self)",
        "#[doc = \" Degrees from closed\\n\"] /// Sets `m_fAngle`",
        "pub fn angle(&self) -> f64",
        "pub fn set_angle(&self, value: f64)",
        "pub enum FrontDoorEvent {",
        "\"Slammed\" => FrontDoorEvent::Slammed { surface: ",
        "\"Locked\" => FrontDoorEvent::Locked,",
        "pub fn set_surface(&self, value: Surface)",
        "MixBus::Doors => \"Doors\"",
    ];
    assert_each_occurs_once(&rust(create_project(DOOR), ["a.gaf"]).unwrap(), &expected);
}

#[test]
fn c_bindings_declare_each_public_member_once() {
    let expected = [
        "typedef enum { Surface_WOOD, Surface_SHEET_METAL } Surface;",
        "FrontDoor front_door_create(Hearken *game, uint64_t file)",
        "void front_door_create_(FrontDoor self)",
        "void front_door_knock(FrontDoor self, int64_t count_, Surface surface_)",
        "/** Degrees from closed */\nstatic inline void front_door_set_angle(FrontDoor self, double value)",
        "double front_door_get_angle(FrontDoor self)",
        "bool front_door_sent_slammed(FrontDoor self, const HearkenReport *report, Surface *surface_)",
        "Surface hatch_get_surface(Hatch self)",
        "MixBus_DOORS",
    ];
    assert_each_occurs_once(&c(create_project(DOOR), ["a.gaf"]).unwrap(), &expected);
}

#[test]
fn name_collision_identifies_file_and_both_declarations() {
    let text = "soundobject Box { shared float m_fSize = 0.0; event SetSize() {} }";
    let error = rust(create_project(text), ["a.gaf"]).unwrap_err();
    assert_eq!(
        Diagnostics::from(error).to_string(),
        "error: a.gaf: the event `SetSize` and the variable `m_fSize` would both be `set_size` in the bindings; \
         rename one of them"
    );
    let error = c(create_project(text), ["a.gaf"]).unwrap_err();
    assert!(matches!(error, BindingsError::NameCollision { collision, .. } if collision.identifier == "box_set_size"));
}

#[test]
fn source_error_converts_to_located_diagnostics() {
    let error = rust(create_project("soundobject {\nevent Init() { Prnit(1); } }"), ["a.gaf"]).unwrap_err();
    assert!(matches!(error, BindingsError::Load(LoadError::Source(_))));
    assert!(format!("{error:?}").contains("Prnit(1);"));
    assert_eq!(Diagnostics::from(error).problems()[0].line, 2);
}
